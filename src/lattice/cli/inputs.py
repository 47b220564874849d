"""Reads options' values: `--input` (JSON, `-` or a path), `NAME=VALUE` pairs and durations."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lattice.lir.durations import seconds_in
from lattice.lir.errors import FileError, UsageError
from lattice.lir.program import Program
from lattice.lir.values import Json, preview
from lattice.tables import InputFile, read_json

_SNIFFED_BYTES = 1 << 20


def is_inline(given: str) -> bool:
    return given.lstrip().startswith("{")


@contextmanager
def as_file(given: str) -> Iterator[Path]:
    """Yield the input's path. Standard input or a typed array is spooled, to be read twice."""
    is_array = given.lstrip().startswith("[") and given.rstrip().endswith("]")
    if given != "-" and not is_array:
        if not os.path.lexists(given):
            raise FileError(
                f"there is no file or folder {preview(given)}",
                where="--input",
                fix="""check the path, or give a JSON object: --input '{"text": "…"}'""",
            )
        yield Path(given)
        return
    with tempfile.TemporaryDirectory() as folder:
        start = (
            given.encode(errors="replace") if is_array else sys.stdin.buffer.read(_SNIFFED_BYTES)
        )
        path = Path(folder, ("input" if is_array else "stdin") + _suffix(start))
        with path.open("wb") as spool:
            spool.write(start)
            if not is_array:
                shutil.copyfileobj(sys.stdin.buffer, spool)
        yield path


def _suffix(start: bytes) -> str:
    text = start.removeprefix(b"\xef\xbb\xbf").lstrip()
    if text.startswith(b"{"):
        first, _, rest = text.partition(b"\n")
        is_line_by_line = first.rstrip().endswith(b"}") and rest.lstrip().startswith(b"{")
        return ".jsonl" if is_line_by_line else ".json"
    return ".json" if text.startswith(b"[") else ".csv"


def first_input(given: str, program: Program) -> Json:
    if is_inline(given):
        return read_json(given, "--input")
    with as_file(given) as path:
        for row in InputFile(path).labelled_rows(program.input):
            if row.error:
                raise UsageError(row.error, where=row.where)
            return row.value
    return None


def input_file(
    path: Path,
    mapping: list[str] | None,
    locale: str | None,
    encoding: str | None,
    sheet: str | None,
) -> InputFile:
    """Gather a file and the options for reading it."""
    return InputFile(path, pairs("--map", "field=Column", mapping or []), locale, encoding, sheet)


def pairs(option: str, shape: str, given: list[str]) -> dict[str, str]:
    """Return the values of a repeated `NAME=VALUE` option."""
    for each in given:
        if "=" not in each:
            raise UsageError(f"{option} {each} has no `=`", fix=f"write {option} {shape}")
    return {name.strip(): value for name, _, value in (each.partition("=") for each in given)}


def seconds_of(option: str, written: str) -> float:
    if (seconds := seconds_in(written)) is None:
        raise UsageError(f"{option} {written} is not a duration", fix="write it like 30d or 12h")
    return seconds
