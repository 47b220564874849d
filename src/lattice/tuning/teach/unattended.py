"""Teaching with nobody at the keyboard: the rows are listed, or a model answers them."""

from dataclasses import dataclass
from pathlib import Path

from lattice.lir.advice import Advice, Option
from lattice.lir.errors import UsageError
from lattice.lir.values import Json
from lattice.tuning.progress import Progress
from lattice.tuning.teach.sheet import write_sheet
from lattice.tuning.teach.teaching import Teaching


@dataclass
class Taught:
    """What came of `teach`."""

    rows: list[dict[str, Json]]
    """As `lattice teach --json` prints them. A model's answer is under `expected`."""
    slips: list[dict[str, Json]]
    """The examples that the others contradict, each with its `likelier` label."""
    usd: float
    tuning: dict[str, Json] | None = None
    """What came of tuning again, where that was done."""


async def teach(teaching: Teaching, out: Path | None, progress: Progress) -> Taught:
    """Choose the rows, and write them to `out` or have the request's model answer them."""
    request, node = teaching.request, {"node": teaching.path}
    if request.by is None:
        questions = await teaching.next_questions(request.rows)
        if out is not None:
            write_sheet(out, teaching, questions)
        rows = [node | each.to_json() for each in questions]
    elif out is not None:
        problem = Advice(Option("out"), " is a sheet for a person, and ", Option("by"), " a model")
        raise UsageError(problem, fix="give one of the two")
    else:
        answers = await teaching.ask_model(progress)
        rows = [node | asked.to_json() | {"expected": answer} for asked, answer in answers]
    return Taught(rows, list(teaching.slips()), teaching.usd)
