"""The public data sets as cases that any method can answer, and how answers are scored."""

import json
import re
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from benchmarks.common import (
    read_rows,
)
from lattice.lir.program import Example
from lattice.lir.schema import Validator

EXAMPLES = 200


@dataclass(frozen=True)
class Case:
    """One row of a public set: the text, what is asked, and the accepted answers."""

    id: str
    text: str
    instruction: str
    schema: dict[str, Any]
    expected: Any
    quoted: bool = False
    examples: tuple[Example, ...] = ()
    tools: list[dict[str, Any]] = field(default_factory=list)
    """If there are any, the answer is `{"tool": id}`."""

    def faults(self, answer: Any) -> list[str]:
        """List why an answer is invalid: it breaks the schema, or quotes what the text lacks."""
        faults = [str(each) for each in Validator(self.schema).violations(answer)]
        if self.quoted and not faults:
            faults = [
                f"{name}: must be copied from the text, or left out"
                for name, value in answer.items()
                if value is not None and value.casefold() not in self.text.casefold()
            ]
        return faults

    def score(self, answer: dict[str, Any] | None) -> dict[str, int]:
        """Count the values given, wanted and right, and say if the whole answer is right."""
        given = {name: value for name, value in (answer or {}).items() if value is not None}
        wanted = {name for name, accepted in self.expected.items() if "" not in accepted}
        if self.quoted or self.tools:
            right = {name for name in given if given[name] in self.expected.get(name, ())}
        else:
            right = {name for name in given if _accepted(given[name], self.expected.get(name, ()))}
        wanted |= right
        exact = answer is not None and right == wanted == set(given)
        return {"given": len(given), "wanted": len(wanted), "right": len(right), "exact": exact}


def cases(data: Path, task: str, split: str, count: int, skip: int = 0) -> list[Case]:
    """Read a task's cases. `+examples` after its folder's name adds 200 training rows."""
    name, _, with_examples = task.partition("+")
    folder = data / name
    about = json.loads((folder / "task.json").read_bytes())
    rows = islice(read_rows(folder / f"{split}.jsonl"), skip, skip + count)
    if name == "bfcl_simple":
        return [_arguments_case(row) for row in rows]
    if name == "bfcl_multiple":
        return [_choice_case(row) for row in rows]
    examples = tuple(
        Example(row["input"]["text"], row["expected"])
        for row in islice(read_rows(folder / "train.jsonl"), EXAMPLES if with_examples else 0)
    )
    # Fields are optional, so that no method has to spell out a null for each absent one.
    schema = {key: value for key, value in about["schema"].items() if key != "required"}
    return [
        Case(
            row["id"],
            row["input"]["text"],
            about["description"],
            schema,
            {name: [value] for name, value in row["expected"].items() if value is not None},
            quoted=True,
            examples=examples,
        )
        for row in rows
    ]


def _arguments_case(row: dict[str, Any]) -> Case:
    (tool,) = row["input"]["tools"]
    return Case(
        row["id"],
        row["input"]["request"],
        f"Fill in the arguments of {tool['id']}. {tool['description']}",
        tool["parameters"] | {"additionalProperties": False},
        row["expected"]["arguments"],
    )


def _choice_case(row: dict[str, Any]) -> Case:
    tools = [{key: tool[key] for key in ("id", "description")} for tool in row["input"]["tools"]]
    schema = {
        "type": "object",
        "properties": {"tool": {"enum": [tool["id"] for tool in tools]}},
        "required": ["tool"],
        "additionalProperties": False,
    }
    instruction = "Choose the tool that serves the request."
    expected = {"tool": [row["expected"]["tool"]]}
    return Case(row["id"], row["input"]["request"], instruction, schema, expected, tools=tools)


def _accepted(value: Any, accepted: list[Any]) -> bool:
    return any(_same(value, each) for each in accepted)


def _same(value: Any, wanted: Any) -> bool:
    """Compare with an accepted value, ignoring case, spaces and punctuation in strings."""
    match value, wanted:
        case str(), str():
            return _plain(value) == _plain(wanted)
        case list(), list():
            return len(value) == len(wanted) and all(map(_same, value, wanted))
        case dict(), dict():
            return value.keys() <= wanted.keys() and all(
                _accepted(value.get(name, ""), accepted) for name, accepted in wanted.items()
            )
    return value == wanted and isinstance(value, bool) == isinstance(wanted, bool)


def _plain(text: str) -> str:
    return re.sub(r"[ ,./\-_*^]", "", text).casefold()
