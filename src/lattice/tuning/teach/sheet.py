"""Writes the rows to ask about as a sheet, which `learn --from` reads once it is filled in."""

from collections.abc import Sequence
from pathlib import Path

from lattice.lir.advice import Advice, Option
from lattice.lir.errors import UsageError
from lattice.lir.nodes import Classify
from lattice.lir.values import Json
from lattice.runtime.people.overwriting import examples_files
from lattice.runtime.people.typed_answers import OK
from lattice.tables import Blank, ResultWriter, is_replaceable, match_key
from lattice.tuning.fields import name_of
from lattice.tuning.learn.results_file import BEST_GUESS
from lattice.tuning.targets import targets_of
from lattice.tuning.teach.candidates import needs_trials
from lattice.tuning.teach.choosing import Question
from lattice.tuning.teach.teaching import Teaching


def write_sheet(path: Path, teaching: Teaching, questions: Sequence[Question]) -> None:
    """Write each row's input, blank cells for the node's part of the output, and the best guess."""
    node, rows = teaching.node, [_cells(each.candidate.input) for each in questions]
    inputs = list(dict.fromkeys(name for row in rows for name in row))
    taken = set(map(match_key, inputs))
    answers = [f"output_{e}" if match_key(e) in taken else e for e in _answer_columns(teaching)]
    is_one_label = isinstance(node, Classify) and not node.multiple
    labels = [each.name for each in node.labels] if isinstance(node, Classify) else []
    blank = Blank(tuple(dict.fromkeys([OK, *labels])) if is_one_label else ())
    columns = [*inputs, *answers, BEST_GUESS]
    with ResultWriter(path, columns, lambda: _refuse_to_overwrite(path, teaching)) as writer:
        for row, question in zip(rows, questions, strict=True):
            guess = next(iter(question.guesses), None)
            writer.write([*map(row.get, inputs), *[blank] * len(answers), guess])


def _cells(given: Json) -> dict[str, Json]:
    return given if isinstance(given, dict) else {"input": given}


def _answer_columns(teaching: Teaching) -> list[str]:
    program, path = teaching.program, teaching.path
    target = next((each for each in targets_of(program) if each.path == path), None)
    if target is None or not target.is_whole(dict.fromkeys(target.places)):
        problem = f"the workflow's output does not hold the whole answer of `{path}`"
    elif needs_trials(program, path, with_options=False):
        problem = f"the input of `{path}` comes from earlier steps"
    else:
        return list(dict.fromkeys(name_of(each[:1]) for each in target.places))
    fix = Advice("answer in a terminal, without ", Option("out"))
    raise UsageError(f"{problem}, so a sheet cannot teach it", fix=fix)


def _refuse_to_overwrite(path: Path, teaching: Teaching) -> None:
    in_use = [teaching.request.source.path, *examples_files(teaching.program)]
    is_in_use = any(path.resolve() == each.resolve() for each in in_use)
    if is_in_use or (path.exists() and not is_replaceable(path)):
        raise UsageError(
            "it is in use, or may hold answers that have not been learned",
            where=str(path),
            fix="choose another name, or teach its answers with `lattice learn --from`",
            code="would_overwrite",
        )
