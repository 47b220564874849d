"""Keeps the files and folders that hold users' text from other users."""

import stat
from contextlib import suppress
from pathlib import Path

_OTHERS = stat.S_IRWXG | stat.S_IRWXO


def private_folder(path: Path) -> Path:
    """Create the folder if it is missing, and close it to other users."""
    path.mkdir(mode=stat.S_IRWXU, parents=True, exist_ok=True)
    make_private(path)
    return path


def make_private(path: Path) -> None:
    """Take away other users' access, where the path exists and this user may change it."""
    with suppress(OSError):
        if (mode := path.stat().st_mode) & _OTHERS:
            path.chmod(stat.S_IMODE(mode) & ~_OTHERS)
