"""Parses the answers that people type, in a sheet's cells or on the command line.

Two words are reserved: `ok` keeps the candidate's value, and `(empty)` says that there is none.
In double quotes, each is just that text. Where `ok` could mean two answers, it is refused.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property

from lattice.lir.errors import FileError
from lattice.lir.schema import Schema, Validator, types_of, without_null
from lattice.lir.values import Json, Path, as_text, path_text, preview
from lattice.runtime.people.mailbox import InvalidAnswer
from lattice.runtime.people.questions import Request
from lattice.tables import CellError, Style, convert_cell, read_json

OK, EMPTY = "ok", "(empty)"
ANSWER = "answer"

_WORDS = {"ok": OK, "okay": OK, "o.k": OK, EMPTY: EMPTY}
_QUOTES = '"“”„«»'
_APPROVED = "approved"
_ABSENT = object()


@dataclass(frozen=True)
class Field:
    """A place in an answer. The whole answer is the field whose path is empty."""

    path: Path
    schema: Schema | bool
    is_required: bool = True

    @property
    def column(self) -> str:
        return path_text((ANSWER, *self.path))

    @cached_property
    def types(self) -> frozenset[str]:
        return types_of(self.schema)

    @cached_property
    def inner(self) -> list["Field"]:
        schema = without_null(self.schema)
        return [
            Field((*self.path, name), each, name in schema.get("required", ()))
            for name, each in schema.get("properties", {}).items()
        ]

    @cached_property
    def labels(self) -> list[str]:
        """Return the field's labels, or those of its items."""
        schema = without_null(self.schema)
        listed = schema.get("enum") or without_null(schema.get("items", True)).get("enum", ())
        return [as_text(each) for each in listed if not isinstance(each, bool)]

    def walk(self, value: Json = None) -> Iterator["Field"]:
        """Yield this field and those inside it. A list has as many items as in `value`."""
        yield self
        for field in self.inner:
            yield from field.walk(value.get(field.path[-1]) if isinstance(value, dict) else None)
        for index, item in enumerate(value if isinstance(value, list) else ()):
            items = without_null(self.schema).get("items", True)
            yield from Field((*self.path, index), items).walk(item)


def whole_answer(request: Request) -> Field:
    """Return the field of the whole answer. For an LLM_CHOOSE, that is an option's id."""
    if request.options is None:
        return Field((), request.schema)
    none = [None] if "null" in types_of(request.schema) else []
    return Field((), {"enum": [*request.options, *none]})


def candidate_of(request: Request) -> Json:
    """Return the candidate as a person would type it."""
    names = (name for name, item in (request.options or {}).items() if item == request.candidate)
    return next(names, request.candidate)


def is_approval(request: Request) -> bool:
    """Tell whether yes or no is a whole answer."""
    schema = without_null(request.schema)
    says = types_of(schema.get("properties", {}).get(_APPROVED, True)) == {"boolean"}
    return says and not request.corrects and set(schema.get("required", ())) <= {_APPROVED}


def offers_ok(request: Request, field: Field) -> bool:
    is_a_label = any(word_of(label) == OK for label in field.labels)
    return request.has_candidate and not field.path and not is_a_label


def as_typed(label: str) -> str:
    """Return how to type a label, so that it is not taken for a reserved word."""
    return f'"{label}"' if word_of(label) else label


def word_of(cell: Json) -> str | None:
    return _WORDS.get(cell.strip().rstrip(".!").casefold()) if isinstance(cell, str) else None


def read_argument(request: Request, text: str, style: Style) -> Json:
    """Read an answer from the command line: JSON as it stands, and the rest as a cell."""
    whole, text = whole_answer(request), text.strip()
    if "string" in whole.types and text in whole.labels and not word_of(text):
        return text  # A label such as 1.10 or true is not JSON's.
    try:
        return read_json(text, "the answer")
    except FileError:
        if text.startswith(("{", "[", '"')):
            raise
    if not text:
        raise InvalidAnswer("it is blank", f"write {EMPTY} to say that there is no value")
    return read_cells(request, [(whole, text)], style)


def read_cells(request: Request, filled: list[tuple[Field, Json]], style: Style) -> Json:
    """Build an answer from the filled cells. Blank fields keep the candidate's values."""
    kept = _kept(request)
    accepts_all = any(not field.path and word_of(cell) == OK for field, cell in filled)
    values: dict[Path, Json] = {}
    for field, cell in sorted(filled, key=lambda each: len(each[0].path)):
        try:
            if word_of(cell) == OK and request.corrects:
                _require_plain_ok(field, cell, _at(kept, field.path), accepts_all)
            else:
                _put(values, field.path, _value(request, field, cell, style))
        except CellError as error:
            raise InvalidAnswer(f"`{field.column}`: {error.message}", error.fix) from None
    answer = _amended(kept, values)
    if request.permits and isinstance(answer, dict) and _APPROVED not in answer:
        fix = f"write yes or no for `{_APPROVED}`"
        raise InvalidAnswer("it does not say whether the call is approved", fix)
    return answer


def _kept(request: Request) -> Json:
    """Return what `ok` stands for. A model's own `approved` is never a person's approval."""
    if not request.has_candidate:
        return _ABSENT
    kept = deepcopy(candidate_of(request))
    if request.permits and isinstance(kept, dict):
        kept.pop(_APPROVED, None)
    return kept


def _require_plain_ok(field: Field, cell: str, kept: Json, accepts_all: bool) -> None:
    literal = _ABSENT
    if field.labels or (field.path and not accepts_all):
        with suppress(CellError):
            value = convert_cell(cell, field.schema)
            literal = _ABSENT if Validator(field.schema).violations(value) else value
    if literal is not _ABSENT and literal != kept:
        keeping = (
            f"leave it blank and write {OK} under `{ANSWER}`" if field.path else "write it out"
        )
        raise CellError(
            f"{cell.strip()} could be the value itself, or could accept the candidate",
            fix=f'for the value, write "{cell.strip()}" with the quotes; for the candidate, '
            + keeping,
        )
    if kept is _ABSENT and not field.path:
        raise CellError("there is no candidate to accept", fix="write the answer itself")


def _value(request: Request, field: Field, cell: Json, style: Style) -> Json:
    if word_of(cell) == EMPTY:
        return _nothing(field)
    if isinstance(cell, str) and word_of(unquoted := cell.strip().strip(_QUOTES)):
        cell = unquoted
    opens_json = isinstance(cell, str) and cell.lstrip().startswith(("{", "["))
    if opens_json and field.types >= {"object", "string"}:  # Its schema leaves the type open.
        with suppress(FileError):
            return read_json(cell, "")
    if not field.path and is_approval(request) and not (opens_json or isinstance(cell, dict)):
        return {_APPROVED: _value(request, Field((_APPROVED,), {"type": "boolean"}), cell, style)}
    value = convert_cell(cell, field.schema, style)
    typed = as_text(cell).strip().casefold()
    if value is True and typed == "x":
        raise CellError("x could be a tick or a cross", fix="write yes or no")
    if value is None and typed not in ("null", "none"):
        fix = f"write {EMPTY} for no value, or leave it blank"
        raise CellError(f"{preview(cell)} could mean no value, or no answer", fix=fix)
    return _nothing(field) if value is None else value


def _nothing(field: Field) -> Json:
    if "null" in field.types:
        return None
    if "array" in field.types:
        return []
    if not field.is_required:
        return _ABSENT
    if "string" in field.types and not field.labels:
        return ""
    raise CellError("it cannot be empty", fix="write a value")


def _put(values: dict[Path, Json], path: Path, value: Json) -> None:
    """Set a field. It may be given beside the JSON or yes that holds it, if the two agree."""
    for length in range(len(path)):
        if path[:length] not in values:
            continue
        outer = values[path[:length]]
        if not isinstance(outer, dict | list) or _at(outer, path[length:]) not in (_ABSENT, value):
            raise CellError(
                f"it contradicts `{path_text((ANSWER, *path[:length]))}`", fix="clear one of them"
            )
    values[path] = value


def _at(value: Json, path: Path) -> Json:
    for part in path:
        is_item = isinstance(value, list) and isinstance(part, int) and part < len(value)
        if not is_item and not (isinstance(value, dict) and part in value):
            return _ABSENT
        value = value[part]
    return value


def _amended(kept: Json, values: Mapping[Path, Json]) -> Json:
    holder = {ANSWER: kept}
    for path, value in values.items():
        owner: Json = holder
        *outer, last = (ANSWER, *path)
        for part, following in zip(outer, path, strict=True):
            wanted = list if isinstance(following, int) else dict
            if not isinstance(_at(owner, (part,)), wanted):
                _set(owner, part, wanted())
            owner = owner[part]
        _set(owner, last, value)
    return {} if holder.get(ANSWER, _ABSENT) is _ABSENT else holder[ANSWER]


def _set(owner: Json, part: str | int, value: Json) -> None:
    if isinstance(owner, list) and _at(owner, (part,)) is _ABSENT:
        raise InvalidAnswer(f"the list has no item {part}", "write the whole list as JSON")
    if value is _ABSENT:
        owner.pop(part, None)
    else:
        owner[part] = value
