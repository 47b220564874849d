"""A file of inputs that comes as a request's body."""

import shutil
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePath
from tempfile import mkdtemp
from typing import Annotated, Any

from fastapi import Depends, Query, Request

from lattice.lir.advice import options_in, spell_options
from lattice.lir.errors import LatticeError
from lattice.server.api.errors import Refusal
from lattice.server.api.limits import MAX_UPLOAD_BYTES, pieces_of
from lattice.server.api.project import is_plain_name
from lattice.tables import HiddenRows, InputFile

FILE = {"schema": {"type": "string", "format": "binary"}}
FILE_BODY: dict[str, Any] = {
    "requestBody": {"required": True, "content": {"application/octet-stream": FILE}}
}


_Option = Annotated[str | None, Query(max_length=200)]


@dataclass
class _Upload:
    request: Request
    workflow: Annotated[str, Query(max_length=1000, examples=["flow.yaml"])]
    filename: Annotated[
        str, Query(description="Its extension says how to read it.", examples=["tickets.csv"])
    ]
    map: Annotated[list[str] | None, Query(description="Each is `FIELD=COLUMN`.")] = None
    locale: _Option = None
    encoding: _Option = None
    sheet: _Option = None
    hidden_rows: Annotated[
        HiddenRows | None, Query(description="What to do with the rows that a workbook hides.")
    ] = None
    mixed_currencies: Annotated[
        bool, Query(description="Run amounts in several currencies as bare numbers.")
    ] = False

    @asynccontextmanager
    async def received(self) -> AsyncIterator[InputFile]:
        """Save the body to a temporary file, which is removed afterwards."""
        if self.request.headers.get("content-type", "").lower().startswith("multipart/"):
            fix = "send the file itself as the body, as with `curl --data-binary @FILE`"
            raise Refusal(415, "not_a_file", "the body is a form", fix=fix)
        options = self._mapping(), self.locale or None, self.encoding or None, self.sheet or None
        choices = self.hidden_rows, self.mixed_currencies
        with scratch() as folder:
            source = InputFile(folder / self._name(), *options, *choices)
            with source.path.open("wb") as file:
                async for piece in pieces_of(self.request, MAX_UPLOAD_BYTES):
                    file.write(piece)
            try:
                yield source
            except LatticeError as error:
                raise reworded(error, source) from None

    def _name(self) -> str:
        """Return the file's name, or a stand-in if no file here could have it."""
        name = self.filename.replace("\\", "/").rpartition("/")[2]
        return next(filter(is_plain_name, (name, f"upload{PurePath(name).suffix}", "upload")))

    def _mapping(self) -> dict[str, str]:
        pairs = [each.partition("=") for each in self.map or ()]
        if bad := [name for name, sign, _ in pairs if not sign]:
            problem, fix = f"`{bad[0]}` has no `=`", "write map=field=Column"
            raise Refusal(422, "bad_request", problem, where="query.map", fix=fix)
        return {name.strip(): column for name, _, column in pairs}


Upload = Annotated[_Upload, Depends()]


def as_parameters(text: str) -> str:
    """Name the options that a message mentions as the query's parameters."""
    return spell_options(text, lambda name: f"`{name.replace('-', '_')}`")


def reworded(error: LatticeError, source: InputFile) -> LatticeError:
    error.where = error.where.replace(str(source.path), source.path.name)
    error.details.setdefault("parameters", options_in(error.fix))
    error.message, error.fix = as_parameters(error.message), as_parameters(error.fix)
    return error


@contextmanager
def scratch(*, keep: bool = False) -> Iterator[Path]:
    """Yield a private folder outside the project, so no upload is taken for part of it."""
    folder, is_kept = None, False
    try:
        yield (folder := Path(mkdtemp(prefix="lattice-")))
        is_kept = keep
    except OSError as error:
        problem = f"the server's temporary folder cannot be written: {error.strerror}"
        raise Refusal(503, "no_room", problem, fix="make room there, or set TMPDIR") from None
    finally:
        if folder and not is_kept:
            shutil.rmtree(folder, ignore_errors=True)
