"""Opens the journal that the `[journal]` section, or an argument, names."""

import os
import re
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Self, TypeGuard

from pydantic import AfterValidator, Field, model_validator

from lattice.contracts.journal import Journal
from lattice.journal.postgres.address import PostgresUrl
from lattice.journal.sqlite import SqliteJournal
from lattice.lir.errors import ConfigError, needing_extra
from lattice.runtime.settings import Settings

if TYPE_CHECKING:
    from lattice.journal.copying import Copied

SHAPES = {"url_env": "give the name of an environment variable, not the URL itself"}

_PURPOSE = "a journal in PostgreSQL"


def _url(given: str) -> str:
    try:
        PostgresUrl(given)
    except ConfigError as error:
        raise ValueError(f"{error.message}; {error.fix}") from None
    return given


class JournalSettings(Settings):
    """The `[journal]` section of lattice.toml."""

    url: Annotated[str, AfterValidator(_url)] | None = Field(default=None, repr=False)
    url_env: str | None = Field(default=None, pattern=r"^[A-Za-z_]\w*$")

    @model_validator(mode="after")
    def _one_server(self) -> Self:
        if (self.url is None) == (self.url_env is None):
            raise ValueError("give either `url` or `url_env`")
        return self

    def address(self) -> PostgresUrl:
        """Return the server's address. As text it has no password, and so can name the journal."""
        if url := self.url or os.environ.get(self.url_env or ""):
            return PostgresUrl(url)
        problem = "the environment variable that journal.url_env names is not set"
        raise ConfigError(problem, fix="set it to the PostgreSQL URL", code="journal_url")


def is_url(journal: object) -> TypeGuard[str]:
    """Say whether a `journal` argument is meant as a URL, rather than as a path."""
    return isinstance(journal, str) and bool(re.match(r"\s*[\w+.-]{2,}://", journal))


def open_journal(
    place: JournalSettings | str | Path | None, *, with_outbox: bool = False
) -> Journal:
    """Open PostgreSQL for settings or a URL, SQLite for a path, and memory for None."""
    if place is None or isinstance(place, Path):
        return SqliteJournal(place)
    address = PostgresUrl(place) if isinstance(place, str) else place.address()
    with needing_extra("cluster", _PURPOSE):
        from lattice.journal.postgres.journal import PostgresJournal
    return PostgresJournal(address, with_outbox=with_outbox)


def copy_into(settings: JournalSettings, path: Path) -> "Copied":
    with needing_extra("cluster", _PURPOSE):
        from lattice.journal.copying import copy_journal
        from lattice.journal.postgres.journal import PostgresJournal
    with (
        closing(SqliteJournal(path)) as source,
        closing(PostgresJournal(settings.address())) as target,
    ):
        return copy_journal(source, target)
