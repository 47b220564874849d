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


def suggest(name: str, known: Iterable[str]) -> str:
    """A fix for a name that does not exist: the nearest one, or else a few that do."""
    by_folded = {each.casefold(): each for each in known}
    if nearest := get_close_matches(name.casefold(), by_folded, n=1):
        return f"did you mean `{by_folded[nearest[0]]}`?"
    names = [f"`{each}`" for each in by_folded.values()]
    if not names:
        return ""
    return f"use one of {', '.join(names[:12])}{', …' if len(names) > 12 else ''}"
