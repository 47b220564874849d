"""The prefix cache: each node's prompt stays evaluated between rows, and between runs."""

from contextlib import suppress
from pathlib import Path

from filelock import AsyncFileLock

from lattice.contracts.models import ModelError
from lattice.models.local.files import digest, whole_or_absent
from lattice.models.local.server import SLOTS, Server

_WORTH_SAVING_TOKENS = 100
_MAX_SAVED_BYTES = 2**30


class Prefixes:
    """Gives each node a slot of its own, so that nodes which take turns keep their prefixes."""

    def __init__(self, server: Server, folder: Path, model: object) -> None:
        self._server = server
        self._folder = folder
        self._model = model
        self._slots: dict[str, int] = {}
        """The most recently used comes last."""

    async def slot(self, node: str, fixed: list[int]) -> int:
        """`fixed` is the start of the node's prompt that no row changes."""
        slot = self._slots.pop(node, None)
        if slot is None:
            full = len(self._slots) == SLOTS
            slot = self._slots.pop(next(iter(self._slots))) if full else len(self._slots)
            if len(fixed) >= _WORTH_SAVING_TOKENS and not full:
                # Without the saved copy, the first row is only slower.
                with suppress(ModelError, OSError):
                    await self._warm(slot, fixed)
        self._slots[node] = slot
        return slot

    async def _warm(self, slot: int, fixed: list[int]) -> None:
        saved = self._folder / f"{digest(self._model, fixed)}.kv"
        async with AsyncFileLock(saved.with_suffix(".lock")):
            if saved.exists():
                saved.touch()
                await self._server.restore(slot, saved.name)
                return
            with whole_or_absent(saved) as partial:
                await self._server.save(fixed, slot, partial.name)
        self._prune()

    def _prune(self) -> None:
        total = 0
        for file in sorted(self._folder.glob("*.kv"), key=lambda file: -file.stat().st_mtime):
            total += file.stat().st_size
            if total > _MAX_SAVED_BYTES:
                file.unlink()
