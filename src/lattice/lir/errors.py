"""Errors, typed by whose fault they are. Each has a stable code and names the next step."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any


class LatticeError(Exception):
    """The base of every error that Lattice raises on purpose.

    `message`, `where` and `fix` are for people, and may be reworded. Code decides by `code`, and
    by `details`, which holds the facts behind the message as JSON.
    """

    code = "error"

    def __init__(
        self,
        message: str,
        *,
        fix: str = "",
        where: str = "",
        code: str | None = None,
        details: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(message)
        self.message = message
        self.fix = fix
        self.where = where
        self.details = dict(details or {})
        if code is not None:
            self.code = code

    def __str__(self) -> str:
        text = f"{self.where}: {self.message}" if self.where else self.message
        return f"{text}\n  fix: {self.fix}" if self.fix else text


class UsageError(LatticeError):
    """The caller asked for something that cannot be done."""

    code = "usage"


class FileError(UsageError):
    """A file cannot be read or written."""

    code = "file"


class ConfigError(UsageError):
    """The set-up is wrong (lattice.toml, a key, a missing extra), so no row can succeed."""

    code = "config"


class JournalError(LatticeError):
    """The journal is full, locked, damaged or from a newer Lattice."""

    code = "journal"


def missing_extra(extra: str, purpose: str) -> ConfigError:
    """Return the error that tells a user which extra to install."""
    return ConfigError(
        f"{purpose} needs Lattice's `{extra}` extra, which is not installed",
        fix=f'in a clone of Lattice, run: pip install ".[{extra}]"',
        code="missing_extra",
        details={"extra": extra},
    )


@contextmanager
def needing_extra(extra: str, purpose: str) -> Iterator[None]:
    """Report a failed import inside the block as a missing extra."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise missing_extra(extra, purpose) from error


def nearest(name: str, known: Iterable[str], likeness: float = 0.7) -> str | None:
    """Return the known name that was most likely meant, whatever its case."""
    by_folded = {each.casefold(): each for each in known}
    close = get_close_matches(name.casefold(), by_folded, n=1, cutoff=likeness)
    return by_folded[close[0]] if close else None


def suggest(name: str, known: Iterable[str], otherwise: str = "") -> str:
    """Return a fix for an unknown name: the nearest one, or `otherwise`, or a few known ones."""
    known = dict.fromkeys(known)
    if (meant := nearest(name, known, likeness=0.6)) is not None:
        return f"did you mean `{meant}`?"
    names = [f"`{each}`" for each in known]
    if otherwise or not names:
        return otherwise
    return f"use one of {', '.join(names[:12])}{', …' if len(names) > 12 else ''}"
