"""The folders that a server is teaching, each with its rows embedded in the background."""

import asyncio
from pathlib import Path

from lattice.server.teaching.folder import SETTINGS, TeachingFolder
from lattice.server.teaching.session import Session
from lattice.service import Service

_MOST_OPEN = 4


class OpenSession:
    """A session, and the task that embeds its rows."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.tuning = asyncio.Lock()
        self.measuring = asyncio.Lock()
        """Slow fits wait here, and not in the threads that answers need."""
        self._embedding: asyncio.Future[object] | None = None

    def embedding(self) -> asyncio.Future[object]:
        """Begin embedding if that has not begun. A failure is given once, and then tried again."""
        task = self._embedding or asyncio.ensure_future(
            asyncio.to_thread(lambda: self.session.pool)
        )
        self._embedding = None if task.done() and task.exception() else task
        return task

    async def ready(self) -> Session:
        await asyncio.shield(self.embedding())
        return self.session


class Sessions:
    """Keeps the sessions that were used last."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._open: dict[tuple[Path, int], OpenSession] = {}
        self._opening = asyncio.Lock()

    async def get(self, path: Path) -> OpenSession:
        key = path, (path / SETTINGS).stat().st_mtime_ns  # A folder may be deleted and made anew.
        async with self._opening:
            self._open[key] = found = self._open.pop(key, None) or OpenSession(
                await asyncio.to_thread(lambda: Session(self._service, TeachingFolder(path)))
            )
            if len(self._open) > _MOST_OPEN:
                del self._open[next(iter(self._open))]
            return found
