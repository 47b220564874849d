"""What a review sheet shows of a request, and whether a row that comes back still shows it."""

from collections.abc import Mapping

from lattice.lir.values import Json, as_text
from lattice.runtime.people.mailbox import InvalidAnswer
from lattice.runtime.people.questions import Request
from lattice.runtime.people.respelling import is_as_written
from lattice.runtime.people.typed_answers import EMPTY, candidate_of
from lattice.runtime.wording import call_text, clock_time
from lattice.tables import is_blank, match_key

REQUEST_ID, CANDIDATE = "request_id", "candidate"

_TRIAL = "This is only a trial. Whatever you answer, nothing is paid, sent or changed."
_DECIDED_ON = ("ask", "permits", "input")
_IDENTIFYING = (*_DECIDED_ON, "options", "node", "workflow", "run_id")
_KEYS = {name: match_key(name) for name in _IDENTIFYING}


class RowMismatch(InvalidAnswer):
    """A row shows something else than the request that its id names."""

    code = "row_mismatch"


def shown(request: Request) -> dict[str, str]:
    """Word the parts of a request that are not plain text already."""
    candidate, options = candidate_of(request), request.options or {}
    return {
        "is_trial": _TRIAL if request.is_trial else "",
        "permits": "\n".join(call_text(each["tool"], each["args"]) for each in request.permits),
        "input": _by_field(request.input),
        "options": "\n".join(f"{name}: {as_text(item)}" for name, item in options.items()),
        CANDIDATE: as_text(EMPTY if candidate is None else candidate)
        if request.has_candidate
        else "",
        "field_confidences": "\n".join(
            f"{name}: {chance:.0%}{' (check)' * (name in request.unsure_fields)}"
            for name, chance in (request.field_confidences or {}).items()
        ),
        "deadline": "" if request.deadline is None else clock_time(request.deadline),
    }


def require_match(request: Request, cells: Mapping[str, Json]) -> None:
    """Raise unless the reviewer saw this request. `cells` are a whole row's, by `match_key`.

    A column may have been deleted, and a row that was typed in by hand shows nothing at all.
    """
    present = {name: cells[key] for name, key in _KEYS.items() if key in cells}
    if all(map(is_blank, present.values())):
        return
    for name, cell in present.items():
        if (name in _DECIDED_ON or not is_blank(cell)) and not shows(request, name, cell):
            raise RowMismatch(
                f"the row's `{name}` is not that of {request.request_id}, so it has been edited,"
                f" or sorted apart from its `{REQUEST_ID}`",
                "undo that, or fill in a new sheet. Sort whole rows, and write only under `answer`",
            )


def shows(request: Request, column: str, cell: Json) -> bool:
    """Say whether a cell is as it was written, to a table as words or to a JSON file as data."""
    data = candidate_of(request) if column == CANDIDATE else getattr(request, column)
    return is_as_written(cell, data) or is_as_written(cell, shown(request).get(column, data))


def _by_field(value: Json) -> str:
    if isinstance(value, dict):
        return "\n".join(f"{name}: {as_text(each)}" for name, each in value.items())
    return "" if value is None else as_text(value)
