"""A file of inputs, or a form of several documents, that comes as a request's body."""

import shutil
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp
from typing import Annotated, Any

from fastapi import Depends, Query, Request

from lattice.lir.errors import LatticeError
from lattice.server.api.errors import Refusal, as_parameters
from lattice.server.api.form_files import save_form, stored_name
from lattice.server.api.limits import MAX_UPLOAD_BYTES, pieces_of
from lattice.tables import HiddenRows, InputFile
from lattice.tables.documents import is_document

FILE = {"schema": {"type": "string", "format": "binary"}}
_FORM = {"type": "object", "properties": {"files": {"type": "array", "items": FILE["schema"]}}}
FILE_BODY: dict[str, Any] = {
    "requestBody": {
        "required": True,
        "content": {"application/octet-stream": FILE, "multipart/form-data": {"schema": _FORM}},
    }
}

_Option = Annotated[str | None, Query(max_length=200)]


@dataclass
class _FileUpload:
    """A request's uploaded file, with the query's options for reading it."""

    request: Request
    filename: Annotated[
        str | None,
        Query(description="Needed unless the body is a form.", examples=["tickets.csv"]),
    ] = None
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
        """Save the body to a temporary folder, which is removed afterwards."""
        options = self._mapping(), self.locale or None, self.encoding or None, self.sheet or None
        choices = self.hidden_rows, self.mixed_currencies
        with scratch() as folder:
            source = InputFile(await self._saved(folder), *options, *choices)
            try:
                yield source
            except LatticeError as error:
                raise reworded(error, source) from None

    async def _saved(self, folder: Path) -> Path:
        """Return the path of the one file, or of a folder of several documents."""
        kind = self.request.headers.get("content-type", "")
        is_form = kind.lower().startswith("multipart/")
        if is_form and self.filename is not None:
            fix = (
                "leave out `filename`, or send the file itself, as with `curl --data-binary @FILE`"
            )
            raise Refusal(415, "not_a_file", "the body is a form", fix=fix)
        body = pieces_of(self.request, MAX_UPLOAD_BYTES)
        if is_form:
            (documents := folder / "documents").mkdir()
            first, *others = await save_form(kind, body, documents)
            if others and not any(map(is_document, (first, *others))):
                fix = "run each table by itself"
                raise Refusal(422, "file", "only documents can be run together", fix=fix)
            return documents if others else first
        if self.filename is None:
            fix = "name the file, as in filename=tickets.csv, or send a form of files"
            raise Refusal(422, "bad_request", "it is missing", where="query.filename", fix=fix)
        with (path := folder / stored_name(self.filename)).open("wb") as file:
            async for piece in body:
                file.write(piece)
        return path

    def _mapping(self) -> dict[str, str]:
        pairs = [each.partition("=") for each in self.map or ()]
        if bad := [name for name, sign, _ in pairs if not sign]:
            problem, fix = f"`{bad[0]}` has no `=`", "write map=field=Column"
            raise Refusal(422, "bad_request", problem, where="query.map", fix=fix)
        return {name.strip(): column for name, _, column in pairs}


@dataclass(kw_only=True)
class _Upload(_FileUpload):
    """An uploaded file, and the workflow that it is for."""

    workflow: Annotated[str, Query(max_length=1000, examples=["flow.yaml"])]


FileUpload = Annotated[_FileUpload, Depends()]
Upload = Annotated[_Upload, Depends()]


def warnings_of(warnings: Iterable[str], source: InputFile) -> list[str]:
    """Word a reader's warnings for a client, which knows nothing of the temporary folder."""
    return [as_parameters(x.replace(str(source.path), source.path.name)) for x in warnings]


def reworded(error: LatticeError, source: InputFile) -> LatticeError:
    """Name the uploaded file in an error without the temporary folder."""
    error.where = error.where.replace(str(source.path), source.path.name)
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
