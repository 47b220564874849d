"""The folder that holds all that is known about one export.

workflow.yaml     written with the first label
examples.jsonl    the answers that the head learns from
unlabelled.jsonl  the distinct rows, but for those held out
held_out.jsonl    a random quarter of the rows, which the workflow never learns from
sample.jsonl      the answers to those, as `eval` and `tune` read them
teaching.json     how the export is read
export/           the file as it was uploaded
"""

import filecmp
import json
import re
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock
from pydantic import BaseModel, ValidationError

from lattice.lir.errors import FileError
from lattice.lir.schema import Schema
from lattice.server.teaching.answers import AnswerFile, object_with, row_id
from lattice.tables import HiddenRows, InputFile, Table, match_key, open_table
from lattice.tables.names import field_name

WORKFLOW, EXAMPLES, UNLABELLED = "workflow.yaml", "examples.jsonl", "unlabelled.jsonl"
SETTINGS = "teaching.json"

_HELD_OUT, _SAMPLE, _EXPORT = "held_out.jsonl", "sample.jsonl", "export"
_MOST_HELD_OUT = 1000
_FEWEST_ROWS = 8
_FIELD = re.compile(r"(?!(input|expected|source|label)$)[a-z][a-z0-9_]*")


class Settings(BaseModel):
    """Which column of which file is taught, and how many rows were left out."""

    teaching: int = 1
    file: str
    column: str
    encoding: str | None = None
    sheet: str | None = None
    hidden_rows: HiddenRows | None = None
    rows: int
    repeated: int
    empty: int

    @property
    def field(self) -> str:
        """Name the input's field after the column, so that the next export needs no mapping."""
        name = field_name(self.column)
        is_usable = _FIELD.fullmatch(name) and match_key(name) == match_key(self.column)
        return name if is_usable else "text"


def table_of(source: InputFile, column: str | None = None) -> Table:
    """Open an export. With a column, each row's value has that cell as its `text`."""
    if source.path.is_dir():
        raise FileError("several files were sent", fix="choose one table")
    schema: Schema = object_with("text") if column else {}
    return open_table(
        source.path,
        schema,
        mapping={"text": column} if column else {},
        encoding=source.encoding,
        sheet=source.sheet,
        hidden_rows=source.hidden_rows,
    )


class TeachingFolder:
    """One export's files. Whoever edits them holds `lock`, which other servers respect too."""

    def __init__(self, path: Path) -> None:
        self.path, self.workflow = path, path / WORKFLOW
        try:
            self.settings = Settings.model_validate_json((path / SETTINGS).read_bytes())
        except (OSError, ValidationError):
            where, fix = f"{path.name}/{SETTINGS}", "restore it, or upload the file again"
            raise FileError("it is damaged", where=where, fix=fix) from None
        self.examples = AnswerFile(path / EXAMPLES)
        self.sample = AnswerFile(path / _SAMPLE, self.settings.field)
        self.lock = FileLock(path / ".lock")

    @property
    def export(self) -> InputFile:
        settings = self.settings
        return InputFile(
            self.path / _EXPORT / Path(settings.file).name,
            {settings.field: settings.column},
            encoding=settings.encoding,
            sheet=settings.sheet,
            hidden_rows=settings.hidden_rows,
        )

    def held_out(self) -> list[str]:
        return _texts(InputFile(self.path / _HELD_OUT), "input")

    def unlabelled(self) -> list[str]:
        return _texts(InputFile(self.path / UNLABELLED), "input")


def create_folder(path: Path, source: InputFile, column: str) -> None:
    """Make the folder, whole or not at all. The same upload again changes nothing."""
    texts = _texts(source, column)
    filled = [each for each in texts if any(map(str.isalnum, each))]
    # A row's id is a hash, so this order is a random one.
    by_id = {row_id(each): each for each in reversed(filled)}
    distinct = [by_id[each] for each in sorted(by_id)]
    if len(distinct) < _FEWEST_ROWS:
        problem = f"the column `{column}` has fewer than {_FEWEST_ROWS} different texts"
        raise FileError(problem, where=source.path.name, fix="choose the column with the text")
    settings = Settings(
        file=source.path.name,
        column=column,
        encoding=source.encoding,
        sheet=source.sheet,
        hidden_rows=source.hidden_rows,
        rows=len(texts),
        repeated=len(filled) - len(distinct),
        empty=len(texts) - len(filled),
    )
    held = min(len(distinct) // 4, _MOST_HELD_OUT)
    contents = {
        SETTINGS: settings.model_dump_json(indent=2, exclude_none=True) + "\n",
        _HELD_OUT: _lines(distinct[:held]),
        UNLABELLED: _lines(distinct[held:]),
        EXAMPLES: "",
        _SAMPLE: "",
    }
    try:
        with TemporaryDirectory(prefix=".", dir=path.parent) as scratch:
            (draft := Path(scratch, path.name)).joinpath(_EXPORT).mkdir(parents=True)
            shutil.copyfile(source.path, draft / _EXPORT / source.path.name)
            for name, content in contents.items():
                (draft / name).write_text(content, encoding="utf-8")
            draft.rename(path)
    except OSError as error:
        if not path.exists():
            raise FileError(f"it cannot be written: {error.strerror}", where=path.name) from None
        if not _holds(path, settings, source):
            problem, fix = "the project already has something of that name", "choose another name"
            raise FileError(problem, where=path.name, fix=fix, code="would_overwrite") from None


def _holds(path: Path, settings: Settings, source: InputFile) -> bool:
    if not (path / SETTINGS).is_file() or (folder := TeachingFolder(path)).settings != settings:
        return False
    return filecmp.cmp(folder.export.path, source.path, shallow=False)


def _texts(source: InputFile, column: str) -> list[str]:
    values = (row.value for row in table_of(source, column))
    return [each["text"] if isinstance(each, dict) else "" for each in values]


def _lines(texts: list[str]) -> str:
    return "".join(json.dumps({"input": each}, ensure_ascii=False) + "\n" for each in texts)
