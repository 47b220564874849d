"""Keeps a journal's files from other users, since they hold every input and prompt."""

import stat
from contextlib import suppress
from pathlib import Path

from lattice.util.permissions import make_private

_COMPANIONS = ("-wal", "-shm", "-owners")


def create_privately(path: Path) -> None:
    """Create a missing journal, empty. SQLite gives its other files this one's permissions."""
    path.parent.mkdir(mode=stat.S_IRWXU, parents=True, exist_ok=True)
    # An existing one must not be opened: closing it would drop this process's locks on it.
    with suppress(OSError):  # SQLite explains any fault.
        path.touch(mode=stat.S_IRUSR | stat.S_IWUSR, exist_ok=False)


def close_to_others(path: Path) -> None:
    """Make an existing journal private, and its folder too if that is the journal's own."""
    for suffix in ("", *_COMPANIONS):
        make_private(path.with_name(path.name + suffix))
    with suppress(OSError):
        if _is_own_folder(path):
            make_private(path.parent)


def _is_own_folder(path: Path) -> bool:
    folder = path.parent
    if folder.name == ".lattice":
        return True
    is_for_everyone = folder.stat().st_mode & stat.S_ISVTX  # Such as /tmp.
    holds_more = any(not each.name.startswith(path.name) for each in folder.iterdir())
    return path.name == "journal.db" and not (is_for_everyone or holds_more)
