"""The prefix cache: each node's prompt stays evaluated between rows, and between runs."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from filelock import AsyncFileLock

from lattice.contracts.models import ModelError, ModelRequest
from lattice.models.local.files import digest, whole_or_absent
from lattice.models.local.server import SLOTS, Server

_WORTH_SAVING_TOKENS = 64
_MAX_SAVED_BYTES = 2**30


class Prefixes:
    """Gives each node a slot of its own, so that nodes which take turns keep their prefixes."""

    def __init__(self, server: Server, folder: Path, model: object) -> None:
        self._server = server
        self._folder = folder
        self._model = model
        self._slots: dict[str, int] = {}
        """The most recently used comes last."""

    async def slot(self, request: ModelRequest, prompt: list[int]) -> tuple[int, int]:
        """The node's slot, and how many of the prompt's tokens had to be evaluated to fill it."""
        slot, evaluated = self._slots.pop(request.node, None), 0
        if slot is None and len(self._slots) == SLOTS:
            slot = self._slots.pop(next(iter(self._slots)))
        if slot is not None:
            self._slots[request.node] = slot
            return slot, evaluated
        slot = self._slots[request.node] = len(self._slots)
        fixed = await self._before_the_input(request, prompt)
        if len(fixed) >= _WORTH_SAVING_TOKENS:
            saved = self._folder / f"{digest(self._model, request.node, request.messages[0])}.kv"
            # The saved copy only saves time, so a failure to read or write it is no error.
            if saved.exists():
                with suppress(ModelError, OSError):
                    await self._server.restore(slot, saved.name)
                    saved.touch()
            evaluated = len(fixed) - (await self._server.forecast(fixed, slot)).cached_tokens
            if evaluated >= _WORTH_SAVING_TOKENS:
                with suppress(ModelError, OSError):
                    await self._save(slot, saved)
        return slot, evaluated

    async def _before_the_input(self, request: ModelRequest, prompt: list[int]) -> list[int]:
        """Only this much is saved, so no row's text is left on the disk."""
        *earlier, last = request.messages
        task = last.content.rpartition(request.source)[0] if request.source else ""
        bare = await self._server.chat_tokens([*earlier, replace(last, content=task)])
        pairs = enumerate(zip(bare, prompt, strict=False))
        return prompt[: next((at for at, (ours, theirs) in pairs if ours != theirs), 0)]

    async def _save(self, slot: int, saved: Path) -> None:
        async with AsyncFileLock(self._folder / "lock"):
            with whole_or_absent(saved) as partial:
                await self._server.save(slot, partial.name)
            total = 0
            for file in sorted(self._folder.glob("*.kv"), key=lambda each: -each.stat().st_mtime):
                total += file.stat().st_size
                if total > _MAX_SAVED_BYTES:
                    file.unlink()
