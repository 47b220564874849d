"""Saves the files of a multipart form to a folder, as they arrive."""

import shutil
from collections.abc import AsyncIterator
from itertools import count
from pathlib import Path, PurePath

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import Field, File, FormParser, parse_options_header

from lattice.server.api.errors import Refusal
from lattice.server.api.limits import MAX_UPLOAD_FILES
from lattice.server.api.project import is_plain_name

_SEND_FILES = "send each file as with `curl -F files=@FILE`, and the options in the query"


def stored_name(given: str) -> str:
    """Return the file's name, or a stand-in if no file here could have it."""
    name = given.replace("\\", "/").rpartition("/")[2]
    return next(filter(is_plain_name, (name, f"upload{PurePath(name).suffix}", "upload")))


async def save_form(content_type: str, body: AsyncIterator[bytes], folder: Path) -> list[Path]:
    """Save each file under its own name, numbered if another has that name, and return them."""
    saved: dict[str, Path] = {}
    is_whole = False

    def save(file: File) -> None:
        if len(saved) == MAX_UPLOAD_FILES:
            problem = f"the form has more than {MAX_UPLOAD_FILES:,} files"
            raise Refusal(413, "too_large", problem, fix="send them in several requests")
        first = folder / stored_name((file.file_name or b"").decode(errors="replace"))
        numbered = (first.with_stem(f"{first.stem} ({n})") if n > 1 else first for n in count(1))
        path = next(each for each in numbered if each.name.casefold() not in saved)
        saved[path.name.casefold()] = path
        with file.file_object as content, path.open("xb") as copy:
            content.seek(0)
            shutil.copyfileobj(content, copy)

    def refuse(_: Field) -> None:
        raise _bad_form("the form has a field that is not a file")

    def finish() -> None:
        nonlocal is_whole
        is_whole = True

    boundary = parse_options_header(content_type)[1].get(b"boundary")
    try:
        parser = FormParser("multipart/form-data", refuse, save, finish, boundary)
        async for piece in body:
            parser.write(piece)
    except (FormParserError, ValueError) as error:
        raise _bad_form(f"the form cannot be read ({error})") from None
    if not (is_whole and saved):
        raise _bad_form("the form has no file" if is_whole else "the form is cut short")
    return list(saved.values())


def _bad_form(problem: str) -> Refusal:
    return Refusal(422, "bad_request", problem, where="body", fix=_SEND_FILES)
