"""The settings of the `table` and `sql` tools under `[tools]`."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal
from urllib.parse import unquote

from pydantic import Field

from lattice.runtime.settings import Settings, Strings

_PASSWORD = re.compile(r"://[^/:@]*:(.+)@|(?:password|pwd)(?:=|%3D)([^&;]+)", re.IGNORECASE)


class TableSettings(Settings):
    """A file to look rows up in, the columns to find them by, and how to read it."""

    table: str | None = Field(default=None, min_length=1)
    keys: Strings = ()
    names: Strings = ()
    columns: dict[str, str] = Field(default_factory=dict)
    sheet: str | None = None
    encoding: str | None = None
    locale: str | None = None
    hidden_rows: Literal["include", "skip"] = "include"
    mixed_currencies: bool = False

    def table_path(self, folder: Path) -> Path:
        return folder / Path(self.table or "").expanduser()


class SqlSettings(Settings):
    """One statement, and the database to run it on."""

    sql: str | None = None
    url: str | None = Field(default=None, repr=False)
    url_env: str | None = Field(default=None, pattern=r"^[A-Za-z_]\w*$")
    max_rows: int = Field(default=1000, ge=1, le=1_000_000)

    def database_secrets(self) -> Iterator[str]:
        for found in _PASSWORD.findall(self.url or os.environ.get(self.url_env or "", "")):
            yield from ("".join(found), unquote("".join(found)))
