"""The embedder. A text's result is the same, bit for bit, whatever is embedded with it.

That holds because a window shares a run of the model only with windows of its own length, so
nothing is padded. A text of several windows is the mean of them all, by their lengths.
"""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from tokenizers import Encoding, Tokenizer

from lattice.heads.arrays import Array, Floats, unit
from lattice.heads.files import POOLING, ModelFiles
from lattice.heads.onnx_graph import open_session
from lattice.lir.errors import ConfigError
from lattice.util.cache import cache_key

_LONGEST_WINDOW = 256
_TOKENS_A_RUN = 512
_CORES = os.cpu_count() or 1
_TEXTS_AT_ONCE = 2048
_INPUTS = ("input_ids", "attention_mask", "token_type_ids", "position_ids")
_TOKEN_OUTPUTS = ("last_hidden_state", "token_embeddings")
_SURROGATE = re.compile("[\ud800-\udfff]")
_POOLINGS: dict[str, Callable[[Array], Array]] = {
    "cls": lambda states: states[:, 0],
    "lasttoken": lambda states: states[:, -1],
    "max": lambda states: states.max(axis=1),
    "mean": lambda states: states.mean(axis=1),
    "mean_sqrt_len_tokens": lambda states: states.mean(axis=1),  # The same, as a unit vector.
    "weightedmean": lambda states: np.average(states, 1, np.arange(states.shape[1]) + 1.0),
}


class Tokens(NamedTuple):
    """A text's tokens, with their offsets and hidden states."""

    offsets: Array
    states: Array
    """For each token, the last layer and then the middle one."""


class _Window(NamedTuple):
    """A stretch of a text's tokens that fits the model."""

    text: int
    start: int
    ids: list[int]


class Encoder:
    """Tokenises texts, and runs an ONNX model over their windows."""

    def __init__(self, files: ModelFiles, prefix: str, threads: int | None) -> None:
        prefix = prefix or files.prefix
        self.identity = cache_key(files.identity(), prefix)
        self._is_stopped = False
        self._tokenizer = Tokenizer.from_file(str(files.folder / "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._tokenizer.encode_special_tokens = True  # "[SEP]" in a text stays text.
        self._before, self._after = self._frame(prefix)
        self._room = _window_of(files) - len(self._before) - len(self._after)
        if self._room < 8:
            raise ConfigError("the prefix leaves no room for a text", fix="shorten `prefix`")
        self._pool = _pooling_of(files)

        # Two runs on half the cores each waste less than one on all, whose threads keep waiting.
        self._runs_at_once = min(2, threads or _CORES)
        each_run = (threads or _CORES) // self._runs_at_once
        self._session, middle = open_session(files.graph, bool(files.weights), each_run)
        self._inputs = [each.name for each in self._session.get_inputs()]
        if unknown := sorted(set(self._inputs) - set(_INPUTS)):
            raise ConfigError(
                f"this is not a text encoder: it asks for `{unknown[0]}`",
                fix="name a sentence embedding model",
            )
        outputs = [each.name for each in self._session.get_outputs()]
        last = next((each for each in _TOKEN_OUTPUTS if each in outputs), outputs[0])
        self._outputs = [last, middle or last]
        self._pooled = [each for each in outputs if each == "sentence_embedding"]
        states, _, vectors = self._run([self._encode(["a"])[0].ids])
        self.dimensions: int = vectors.shape[1]
        self.state_size: int = states.shape[2]

    def rank(self, word: str) -> int | None:
        """Return a word's place in the vocabulary, or None if it takes several tokens."""
        found: int | None = self._tokenizer.token_to_id(word)
        return found

    def stop(self) -> None:
        """Work that is under way on other threads ends at its next step."""
        self._is_stopped = True

    def raise_if_stopped(self) -> None:
        """Raise if the encoder was stopped. Long work calls this between its steps."""
        if self._is_stopped:
            raise CancelledError

    def embed(self, texts: Sequence[str], window: int = _LONGEST_WINDOW) -> tuple[Floats, Floats]:
        """Return two unit vectors a text: the model's embedding, and its middle layer's mean."""
        room = min(self._room, window)
        outer = np.zeros((len(texts), self.dimensions), np.float32)
        inner = np.zeros((len(texts), self.state_size), np.float32)
        for first in range(0, len(texts), _TEXTS_AT_ONCE):
            encodings = self._encode(texts[first : first + _TEXTS_AT_ONCE])
            for windows, (_, middle, vectors) in self._runs(encodings, room, overlap=0):
                rows = [first + each.text for each in windows]
                weight = len(windows[0].ids) or 1
                np.add.at(outer, rows, unit(vectors) * weight)
                np.add.at(inner, rows, unit(middle.mean(axis=1)) * weight)
        return unit(outer), unit(inner)

    def tokens(self, texts: Sequence[str]) -> list[Tokens]:
        """Return each text's tokens. Windows overlap, so that none is read without context."""
        encodings = self._encode(texts)
        states = [np.zeros((len(each), 2 * self.state_size), np.float16) for each in encodings]
        margin, lead = self._room // 8, len(self._before)
        for windows, (last, middle, _) in self._runs(encodings, self._room, overlap=2 * margin):
            for (text, start, ids), both in zip(windows, np.dstack([last, middle]), strict=True):
                target = states[text]
                first = margin if start else 0
                end = len(ids) - (margin if start + len(ids) < len(target) else 0)
                target[start + first : start + end] = both[lead + first : lead + end]
        return [
            Tokens(np.array(each.offsets, int).reshape(-1, 2), held)
            for each, held in zip(encodings, states, strict=True)
        ]

    def _encode(self, texts: Sequence[str]) -> list[Encoding]:
        return [
            self._tokenizer.encode(_SURROGATE.sub("\ufffd", text), add_special_tokens=False)
            for text in texts
        ]

    def _frame(self, prefix: str) -> tuple[list[int], list[int]]:
        """Return the tokens that go before and after every window."""
        sample = self._tokenizer.encode("a")
        own = [place for place, text in enumerate(sample.sequence_ids) if text is not None]
        opening = sample.ids[: own[0]] + self._encode([prefix.rstrip()])[0].ids
        return opening, sample.ids[own[-1] + 1 :]

    def _runs(
        self, encodings: list[Encoding], room: int, overlap: int
    ) -> Iterator[tuple[list[_Window], tuple[Array, Array, Array]]]:
        by_length = defaultdict(list)
        for text, encoding in enumerate(encodings):
            ids = encoding.ids
            for start in range(0, max(len(ids) - overlap, 1), room - overlap):
                window = _Window(text, start, ids[start : start + room])
                by_length[len(window.ids)].append(window)
        groups = []
        for length, windows in sorted(by_length.items()):
            step = max(1, _TOKENS_A_RUN // (length + 2))
            groups += [windows[first : first + step] for first in range(0, len(windows), step)]
        inputs = ([each.ids for each in group] for group in groups)
        with ThreadPoolExecutor(self._runs_at_once) as pool:
            run_each = pool.map if len(groups) > 1 else map
            yield from zip(groups, run_each(self._run, inputs), strict=True)

    def _run(self, windows: list[list[int]]) -> tuple[Array, Array, Array]:
        """Run the model, and return its last layer, its middle one, and each window's embedding."""
        self.raise_if_stopped()
        ids = np.array([self._before + each + self._after or [0] for each in windows], np.int64)
        zeros = np.zeros_like(ids)
        feed = dict(zip(_INPUTS, (ids, zeros + 1, zeros, (zeros + 1).cumsum(1) - 1), strict=True))
        names = list(dict.fromkeys(self._outputs + self._pooled))
        results = self._session.run(names, {name: feed[name] for name in self._inputs})
        found = {
            name: np.asarray(each, np.float32) for name, each in zip(names, results, strict=True)
        }
        last, middle = (found[name] for name in self._outputs)
        if last.shape[:2] != ids.shape or last.ndim != 3:
            raise ConfigError(
                "this model gives no vector for each token",
                fix="name a sentence embedding model, exported for feature extraction",
            )
        return last, middle, found[self._pooled[0]] if self._pooled else self._pool(last)


def _pooling_of(files: ModelFiles) -> Callable[[Array], Array]:
    """Read the pooling, which sentence-transformers states by name, or formerly by flag."""
    stated = files.settings(POOLING)
    flags = [
        re.sub(r"^pooling_mode_|(?<!len)_tokens?$", "", key)
        for key, value in stated.items()
        if key.startswith("pooling_mode_") and value
    ]
    named = stated.get("pooling_mode") or flags or "mean"
    modes = [named] if isinstance(named, str) else named
    if unknown := [each for each in modes if each not in _POOLINGS]:
        raise ConfigError(
            f"its {POOLING} asks for the pooling `{unknown[0]}`, which is not supported",
            fix=f"name a model that pools by {', '.join(_POOLINGS)}",
        )
    return lambda states: np.hstack([_POOLINGS[each](states) for each in modes])


def _window_of(files: ModelFiles) -> int:
    limits = (
        files.settings("sentence_bert_config.json").get("max_seq_length"),
        files.settings("tokenizer_config.json").get("model_max_length"),
        files.settings("config.json").get("max_position_embeddings"),
        _LONGEST_WINDOW,
    )
    return min(int(each) for each in limits if each)
