"""Errors, typed by whose fault they are. Each has a stable code and names the next step."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class LatticeError(Exception):
    """The base of every error that Lattice raises on purpose."""

    code = "error"

    def __init__(
        self, message: str, *, fix: str = "", where: str = "", code: str | None = None
    ) -> None:
        super().__init__(message)
        self.message = message
        self.fix = fix
        self.where = where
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
    return ConfigError(
        f"{purpose} needs Lattice's `{extra}` extra, which is not installed",
        fix=f'in a clone of Lattice, run: pip install ".[{extra}]"',
        code="missing_extra",
    )


@contextmanager
def needing_extra(extra: str, purpose: str) -> Iterator[None]:
    """Goes around the import of what an extra installs."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise missing_extra(extra, purpose) from error


def nearest(name: str, known: Iterable[str], likeness: float = 0.7) -> str | None:
    """The known name that was most likely meant, whatever its case."""
    by_folded = {each.casefold(): each for each in known}
    close = get_close_matches(name.casefold(), by_folded, n=1, cutoff=likeness)
    return by_folded[close[0]] if close else None


def suggest(name: str, known: Iterable[str], otherwise: str = "") -> str:
    """A fix for a name that does not exist: the nearest one, or `otherwise`, or a few that do."""
    known = dict.fromkeys(known)
    if (meant := nearest(name, known, likeness=0.6)) is not None:
        return f"did you mean `{meant}`?"
    names = [f"`{each}`" for each in known]
    if otherwise or not names:
        return otherwise
    return f"use one of {', '.join(names[:12])}{', …' if len(names) > 12 else ''}"
