"""Keeps the documents that a batch has read, so that an interruption does not lose hours of OCR.

They wait in the user's cache only until the batch's rows are in the journal. What a preview
reads waits in this process's memory instead, for the batch that is likely to follow it.
"""

import time
import zlib
from contextlib import suppress
from pathlib import Path

from lattice.lir.values import Json, compact, parse
from lattice.util.cache import cache_folder, load_json, save_json
from lattice.util.recent import Recent

_SECONDS_KEPT = 7 * 24 * 3600
_PREVIEWED = Recent[str, bytes](1000)
_LARGEST_PREVIEWED = 100_000
"""Bytes, once compressed."""


class Checkpoint:
    """What was read of each document, by a key that covers its bytes and how it is read."""

    def __init__(self) -> None:
        self.is_saving = False
        """Off at first, so that a short batch leaves nothing on disk."""
        self.is_preview = False
        self._loaded: set[str] = set()
        self._folder = cache_folder() / "documents"
        self._saved: set[Path] = set()

    def load(self, key: str) -> Json:
        if previewed := _PREVIEWED.get(key):
            self._loaded.add(key)
            return parse(zlib.decompress(previewed).decode(errors="surrogatepass"))
        if (found := load_json(path := self._folder / f"{key}.json")) is not None:
            self._saved.add(path)
        return found

    def save(self, key: str, value: Json) -> None:
        if self.is_preview:
            packed = zlib.compress(compact(value).encode(errors="surrogatepass"))
            if len(packed) <= _LARGEST_PREVIEWED:
                _PREVIEWED.put(key, packed)
        elif self.is_saving:
            self._saved.add(path := self._folder / f"{key}.json")
            save_json(path, value)

    def clear(self) -> None:
        """Delete what this batch kept, and what any other abandoned more than a week ago."""
        for key in self._loaded:
            _PREVIEWED.discard(key)
        for path in self._folder.glob("*"):
            with suppress(OSError):
                if path in self._saved or path.stat().st_mtime < time.time() - _SECONDS_KEPT:
                    path.unlink()
