"""Corrects a model's bias towards a label, where it has no examples to learn that from.

The bias is measured on fixed texts, so a row's answer does not depend on the other rows.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from lattice.models.local.files import whole_or_absent
from lattice.util.cache import cache_key

Logs = NDArray[np.float64]

EVERYDAY_TEXTS = (
    "My order still has not turned up. Can you look into it?",
    "Thank you, that was quick and very helpful.",
    "This is unacceptable and I want to speak to a manager.",
    "What time does the office close on Fridays?",
    "The system has stopped and none of us can work.",
    "It would be handy to have a monthly summary.",
    "The total on this bill seems to be wrong.",
    "Attached is the signed form, for your records.",
    "I get an error when I try to save.",
    "Please move my appointment to the 12th.",
    "I am worried that someone has used my card.",
    "The product is fine, though the box was dented.",
)
_SHARE_REMOVED = 0.75
"""Some of a label's lead on everyday texts is deserved, since some labels really are rare."""
_SHARPNESS, _UNMEASURED_SHARPNESS = 0.8, 0.5
"""The model is too sure of itself, so its log probabilities are multiplied by these."""


class EverydayScores:
    """Measures what a model says of everyday texts, once for each prompt, and keeps it on disk."""

    def __init__(self, folder: Path, model: object) -> None:
        self._folder, self._model = folder, model
        self._measuring = asyncio.Lock()
        self._measured: dict[str, list[Logs]] = {}

    async def logs_for(
        self,
        prompt: Sequence[object],
        texts: Sequence[str],
        score: Callable[[str], Awaitable[Logs]],
    ) -> Logs:
        """Return the scores of each text. `prompt` holds all else that they depend on."""
        key = cache_key(self._model, *prompt, texts)
        file = self._folder / f"{key}.npy"
        async with self._measuring:
            if key not in self._measured:
                self._measured[key] = _load(file)
            # A call that times out leaves what it has measured for the next one.
            logs = self._measured[key]
            if missing := texts[len(logs) :]:
                for text in missing:
                    logs.append(await score(text))
                with suppress(OSError), whole_or_absent(file) as partial, partial.open("wb") as out:
                    np.save(out, logs)
        return np.array(logs)


def corrected(logs: Logs, everyday: Logs | None) -> Logs:
    """Return each label's chance, less the model's usual leaning and the width of its swings."""
    if everyday is None:
        scores = logs * _UNMEASURED_SHARPNESS
    else:
        usual = everyday - everyday.mean(axis=1, keepdims=True)
        swing = max(1.0, usual.std(axis=0).mean())
        scores = (logs - _SHARE_REMOVED * np.median(usual, axis=0)) * _SHARPNESS / swing
    odds: Logs = np.exp(scores - scores.max())
    return odds / float(odds.sum())


def _load(file: Path) -> list[Logs]:
    try:
        return list(np.load(file, allow_pickle=False))
    except (OSError, ValueError, EOFError):
        return []
