"""The ONNX embedder. A text's result is the same, bit for bit, whatever is embedded with it.

That holds because a window is padded by its own length alone, and shares a run of the model only
with windows of the same padded length.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from typing import NamedTuple

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

from lattice.heads.arrays import Array, Floats, unit
from lattice.heads.files import ModelFiles
from lattice.heads.store import digest

_LONGEST_WINDOW = 256
_TOKENS_A_RUN = 1024
_TEXTS_AT_ONCE = 512


class Encoder:
    def __init__(self, files: ModelFiles, prefix: str, threads: int | None) -> None:
        self.identity = digest(files.identity(), prefix)
        self._tokenizer = Tokenizer.from_file(str(files.folder / "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads or 0
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(
            str(files.graph), options, providers=["CPUExecutionProvider"]
        )
        self._inputs = [each.name for each in self._session.get_inputs()]
        self._stopped = False
        self.dimensions = self._run([[101, 102]]).shape[-1]

    def stop(self) -> None:
        self._stopped = True

    def embed(self, texts: Sequence[str]) -> Floats:
        sums = np.zeros((len(texts), self.dimensions))
        by_length = defaultdict(list)
        for row, text in enumerate(texts):
            ids = self._tokenizer.encode(text, add_special_tokens=False).ids
            for start in range(0, len(ids) or 1, 254):
                window = [101, *ids[start : start + 254], 102]
                by_length[len(window)].append((row, window))
        for length, windows in sorted(by_length.items()):
            step = _TOKENS_A_RUN // length
            for start in range(0, len(windows), step):
                rows, ids = zip(*windows[start : start + step], strict=True)
                np.add.at(sums, list(rows), self._run(ids).sum(axis=1))
        return unit(sums).astype(np.float32)

    def _run(self, windows: Sequence[list[int]]) -> Array:
        if self._stopped:
            raise CancelledError
        ids = np.array(windows, np.int64)
        feed = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        return self._session.run(None, {name: feed[name] for name in self._inputs})[0]
