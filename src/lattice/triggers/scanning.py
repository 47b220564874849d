"""Lists a watched folder's files, and tells which of them are still being written."""

import hashlib
import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_TEMPORARY = re.compile(
    r"[.~]|(__MACOSX|thumbs\.db|desktop\.ini|@eaDir|\$RECYCLE\.BIN|lost\+found)\Z"
    r"|.*(~|\.(te?mp|part|partial|filepart|crdownload|opdownload|download|aria2|lock|swp))\Z",
    re.IGNORECASE | re.DOTALL,
)


class Entry(NamedTuple):
    """A file as a scan saw it."""

    path: str
    modified: int
    is_locked: bool
    """An office program's lock file, or a download's partial file, stands beside it."""


class Scan(NamedTuple):
    """All that is under a folder."""

    files: dict[str, Entry]
    """By mark."""
    folders: dict[str, int | None]
    """When each was last changed."""


def scan(root: Path) -> Scan:
    """List the files that hold anything, at any depth. Raise OSError if the root is unreadable."""
    found, left = Scan({}, {}), [str(root)]
    prefix = len(os.path.join(root, ""))  # noqa: PTH118
    while left:
        folder = left.pop()
        found.folders[folder] = changed_at(folder)
        try:
            with os.scandir(folder) as listing:
                entries = {each.name: each for each in listing}
        except OSError as error:
            if folder == str(root):
                raise
            if not isinstance(error, FileNotFoundError):  # Reading it will say what is wrong.
                with suppress(OSError):
                    mark = mark_of(folder[prefix:], os.lstat(folder))
                    found.files[mark] = Entry(folder, 0, False)
            continue
        temporary = set(filter(_TEMPORARY.match, entries))
        for name in entries.keys() - temporary:
            path = entries[name].path
            try:
                status = os.lstat(path)
            except FileNotFoundError:
                continue
            if stat.S_ISDIR(status.st_mode):
                left.append(path)
            elif status.st_size:
                is_locked = bool(temporary) and not temporary.isdisjoint(_locks_of(name))
                entry = Entry(path, status.st_mtime_ns, is_locked)
                found.files[mark_of(path[prefix:], status)] = entry
    return found


def mark_of(name: str, status: os.stat_result) -> str:
    """Return a hash that changes whenever a file's name, content or permissions do."""
    facts = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {name}"
    return hashlib.blake2b(os.fsencode(facts), digest_size=16).hexdigest()


def changed_at(path: str) -> int | None:
    """Return when a file or a folder's list of names last changed, or None if it is not there."""
    try:
        status = os.stat(path)  # noqa: PTH116 (a Path takes longer to make than the call)
    except OSError:
        return None
    return max(status.st_mtime_ns, status.st_ctime_ns)


def _locks_of(name: str) -> Iterator[str]:
    yield from (f"~${name}", f".~lock.{name}#", f"{name}.lock", f"{name}.part", f"{name}.aria2")
    yield from (f"~${name[1:]}", f"~${name[2:]}")  # Word cuts a long name short.


def open_for_writing() -> set[str]:
    """Return the files that programs have open for writing, as far as Linux lets us see them."""
    paths = set()
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError), os.scandir(process / "fd") as links:
            for link in links:
                with suppress(OSError):
                    if link.stat(follow_symlinks=False).st_mode & stat.S_IWUSR:
                        paths.add(os.readlink(link))  # noqa: PTH115
    return paths
