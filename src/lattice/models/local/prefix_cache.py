"""The prefix cache: each node's prompt stays evaluated between rows, and between runs.

llama.cpp keeps one evaluated text in each of its slots, and gives a prompt the idle slot that has
the most of it. So a node needs a slot for each of its replies that are under way.

A used slot serves the next row by rewinding to the end of the prefix. Recurrent and hybrid models
cannot rewind, so each of their rows starts from the copy of the prefix on disk.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from filelock import AsyncFileLock
from gguf import Keys

from lattice.contracts.models import ModelError, ModelRequest
from lattice.models.local.chat_format import ChatFormat
from lattice.models.local.files import whole_or_absent
from lattice.models.local.server import SLOTS, Forecast, LlamaServer
from lattice.util.cache import cache_key

_WORTH_SAVING_TOKENS = 64
_MAX_SAVED_BYTES = 2**30
_HEADER_BYTES = 2**24
_FORGETFUL_LAYERS = (
    Keys.SSM.CONV_KERNEL,
    Keys.ShortConv.L_CACHE,
    Keys.WKV.HEAD_SIZE,
    Keys.Attention.SLIDING_WINDOW,  # A saved slot holds only the last window.
)


def can_rewind(file: Path) -> bool:
    """Say whether a model's cache can go back to any earlier token."""
    # The keys are searched for, since `gguf` takes seconds to parse a large vocabulary.
    with file.open("rb") as stream:
        header = stream.read(_HEADER_BYTES)
    return not any(key.format(arch="").encode() in header for key in _FORGETFUL_LAYERS)


@dataclass(slots=True, eq=False)
class TokenizedPrompt:
    """A request's prompt as tokens."""

    request: ModelRequest
    tokens: list[int]
    evaluated: int = 0
    """How many of its tokens were not found in a cache."""


class _Slot(NamedTuple):
    """What one of llama.cpp's slots holds."""

    node: str
    tokens: int
    last: TokenizedPrompt | None
    """The one that it served last."""


class PrefixCache:
    """Assigns prompts to llama.cpp's slots, and saves and restores each node's prefix."""

    def __init__(
        self, server: LlamaServer, chat: ChatFormat, folder: Path, model: object, *, rewinds: bool
    ) -> None:
        self._server = server
        self._chat = chat
        self._rewinds = rewinds
        self._folder = folder
        self._model = model
        self._slots: dict[int, _Slot] = {}
        """Those that hold anything. The most recently used comes last."""

    async def arrange(self, sizes: Mapping[TokenizedPrompt, int]) -> None:
        """See that each prompt has a slot with its node's prefix, and room to grow to its size."""
        idle = {number: slot for number, slot in self._slots.items() if slot.last not in sizes}
        placed = {slot.last for slot in self._slots.values()}
        homeless = []
        for prompt in (each for each in sizes if each not in placed):
            own = [n for n, slot in idle.items() if slot.node == prompt.request.node]
            if own and self._rewinds:
                del idle[own[-1]]
            else:
                homeless.append(prompt)
        # llama.cpp would make room by itself, but would not say which slots it had emptied.
        room = self._server.context_tokens - sum(sizes.values())
        while idle and (
            not self._rewinds
            or sum(slot.tokens for slot in idle.values()) > room
            or len(idle) + len(sizes) > SLOTS
        ):
            oldest = next(iter(idle))
            del idle[oldest], self._slots[oldest]
            await self._server.erase(oldest)
        for prompt in homeless:
            await self._fill(min(set(range(SLOTS)).difference(self._slots)), prompt)

    def note(self, prompt: TokenizedPrompt, forecast: Forecast) -> None:
        """Keep track of what the slot that gave this forecast now holds."""
        prompt.evaluated += max(0, len(prompt.tokens) - forecast.cached_tokens)
        for number, slot in self._slots.items():
            if slot.last is prompt:
                self._slots[number] = slot._replace(last=None)
        self._slots.pop(forecast.slot, None)
        self._slots[forecast.slot] = _Slot(prompt.request.node, forecast.prompt_tokens, prompt)

    async def _fill(self, slot: int, prompt: TokenizedPrompt) -> None:
        """Load a node's prefix into a slot, from disk if it can. A disk error is ignored."""
        fixed = await self._shared_tokens(prompt)
        self._slots[slot] = _Slot(prompt.request.node, len(fixed), None)
        saved = self._folder / f"{cache_key(self._model, fixed)}.kv"
        if saved.exists():
            with suppress(ModelError, OSError):
                await self._server.restore(slot, saved.name)
                saved.touch()
                return
        (forecast,) = await self._server.forecast([fixed], slot)
        prompt.evaluated += len(fixed) - forecast.cached_tokens
        if len(fixed) >= _WORTH_SAVING_TOKENS or not self._rewinds:
            with suppress(ModelError, OSError):
                await self._save(slot, saved)

    async def _shared_tokens(self, prompt: TokenizedPrompt) -> list[int]:
        """Return the prompt's tokens before the input and the examples that were picked for it.

        Only those are saved, so no row's text is.
        """
        request = prompt.request
        *earlier, last = request.messages[: len(request.messages) - 2 * request.nearest_examples]
        has_input = request.source and not request.nearest_examples
        task = last.content.rpartition(request.source)[0] if has_input else ""
        bare = await self._chat.prompt_tokens([*earlier, replace(last, content=task.rstrip(" "))])
        pairs = enumerate(zip(bare, prompt.tokens, strict=False))
        return prompt.tokens[: next((at for at, (ours, theirs) in pairs if ours != theirs), 1)]

    async def _save(self, slot: int, saved: Path) -> None:
        async with AsyncFileLock(self._folder / "lock"):
            with whole_or_absent(saved) as partial:
                await self._server.save(slot, partial.name)
            total = 0
            for file in sorted(self._folder.glob("*.kv"), key=lambda each: -each.stat().st_mtime):
                total += file.stat().st_size
                if total > _MAX_SAVED_BYTES:
                    file.unlink()
