"""Reads a prompt's hidden state from the cache of keys and values that llama.cpp saves for a slot.

A layer's values are a linear image of the hidden state that enters it. The server's own embeddings
would give the last layer alone, and would evaluate the instruction again for every text.
"""

import secrets
import struct
import time
from contextlib import suppress
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray

from lattice.contracts.models import ModelError
from lattice.models.local.server import LlamaServer

_SUFFIX = ".state"
_STALE_SECONDS = 60
_FLOAT16 = 1
_CELL_BYTES = (12, 20, 24)
"""A token's record: its position and sequence, and more in models that can place images."""
_SHARE_OF_LAYERS = 1 / 3
"""Only the last layers are read. The earlier ones hold a text's words more than its sense."""


async def last_token_state(server: LlamaServer, slot: int, folder: Path) -> NDArray[np.float16]:
    """Return the state of the slot's last token. `folder` is the one that the server saves in."""
    file = folder / f"{secrets.token_hex(8)}{_SUFFIX}"
    try:
        await server.save(slot, file.name)
        with file.open("rb") as saved:
            return _last_values(saved)
    except (OSError, ValueError, struct.error) as error:
        message = f"the model's hidden state cannot be read: {error}"
        raise ModelError("unavailable", message, billed=False) from error
    finally:
        file.unlink(missing_ok=True)


def remove_stale_states(folder: Path) -> None:
    """Delete the files that a killed process left, since they hold a row's text."""
    for file in folder.glob(f"*{_SUFFIX}"):
        with suppress(OSError):
            if time.time() - file.stat().st_mtime > _STALE_SECONDS:
                file.unlink()


def _positions(saved: IO[bytes], cells: int) -> list[int]:
    """Read each cached token's position. Return none unless the whole text is there."""
    start = saved.tell()
    for size in _CELL_BYTES:
        saved.seek(start)
        positions = [at for (at,) in struct.iter_unpack(f"=i{size - 4}x", saved.read(size * cells))]
        if sorted(positions) == list(range(cells)):
            return positions
    return []


def _last_values(saved: IO[bytes]) -> NDArray[np.float16]:
    """Read the first cache in the file. Sliding-window and recurrent layers come after it."""

    def take(layout: str) -> tuple[int, ...]:
        return struct.unpack(layout, saved.read(struct.calcsize(layout)))

    _magic, _version, tokens = take("=III")
    saved.seek(4 * tokens, 1)
    streams, cells = take("=II")
    positions = _positions(saved, cells) if streams == 1 else []
    is_transposed, layers = take("=II8x")
    if not positions or is_transposed or not layers:
        raise ValueError("its cache has no layer that attends to the whole text")
    last, rows = positions.index(cells - 1), []
    for _ in range(2 * layers):  # Each layer's keys, and then each layer's values.
        kind, row_bytes = take("=iQ")
        if kind != _FLOAT16:
            raise ValueError("its cache is not in 16-bit floats")
        saved.seek(last * row_bytes, 1)
        rows.append(saved.read(row_bytes))
        saved.seek((cells - last - 1) * row_bytes, 1)
    return np.frombuffer(b"".join(rows[-max(1, round(layers * _SHARE_OF_LAYERS)) :]), np.float16)
