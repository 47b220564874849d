"""Describes workflows as MCP tools, and their runs as the tools' results."""

import re
from collections.abc import Iterable

from mcp import types

from lattice.lir.program import Program
from lattice.lir.schema import Schema, map_subschemas
from lattice.lir.traits import TRAITS
from lattice.lir.values import Json
from lattice.runtime.people.questions import Request
from lattice.runtime.reading.runs import Run

GET_RUN = "get_run"
ANSWER_REQUEST = "answer_request"

_LONGEST_NAME = 64
_PEOPLE_ONLY = "Only a person can answer, so"
_DISPUTED = frozenset({"format", "multipleOf", "pattern", "not", "if"})
_TEXT = {"type": "string"}
_STATUSES = [
    "completed",
    "repeat",
    "failed",
    "waiting",
    "in_doubt",
    "cancelled",
    "running",
    "interrupted",
]
_REQUEST = {
    "type": "object",
    "properties": {"request_id": _TEXT, "ask": _TEXT, "schema": {"type": "object"}},
    "required": ["request_id", "ask", "schema"],
}


def tool_name(program: Program) -> str:
    """Return a workflow's name in a form that the strictest clients accept."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", program.name)[:_LONGEST_NAME]


def workflow_tool(program: Program) -> types.Tool:
    description = program.description or f"Runs the workflow {program.name}."
    if _suspends(program):
        description += f" It may have to wait; {GET_RUN} then gives the result later."
    return types.Tool(
        name=tool_name(program),
        description=description,
        input_schema=program.input | {"type": "object"},
        output_schema=_result_schema(program.graph.output_schema),
        annotations=_annotations([program]),
    )


def get_run_tool(programs: list[Program]) -> types.Tool:
    """Describe `get_run`.

    It carries on a run that was interrupted, so it claims no more than the workflows do.
    """
    return types.Tool(
        name=GET_RUN,
        description="Gives the status and result of a run that was waiting or still running."
        " A run that was interrupted is carried on.",
        input_schema=_taking({"run_id": _TEXT}),
        output_schema=_result_schema({}),
        annotations=_annotations(programs).model_copy(update={"idempotent_hint": True}),
    )


def answer_tool(programs: list[Program]) -> types.Tool:
    answer = {"description": 'Fits the request\'s schema, as in {"approved": true}.'}
    return types.Tool(
        name=ANSWER_REQUEST,
        description="Answers a request that a run is waiting on. The run then goes on.",
        input_schema=_taking({"request_id": _TEXT, "answer": answer}),
        output_schema=_result_schema({}),
        annotations=_annotations(programs).model_copy(
            update={"read_only_hint": False, "idempotent_hint": True}
        ),
    )


def result_of(run: Run, requests: Iterable[Request], *, may_answer: bool) -> dict[str, Json]:
    later = f"call {GET_RUN} with this run_id later, and do not start the workflow again"
    who = f"Call {ANSWER_REQUEST}; or, for a person to answer," if may_answer else _PEOPLE_ONLY
    advice = {
        "waiting": f"{who} {later}.",
        "running": f"It is still running, so {later}.",
        "interrupted": f"It has stopped and can be resumed, so {later}.",
        "in_doubt": f"A person must find out whether a call acted, so {later}.",
    }
    asked = [{key: getattr(each, key) for key in _REQUEST["required"]} for each in requests]
    if not asked:
        advice["waiting"] = f"It is waiting for a time or an event, so {later}."
    details = {"error": run.error, "requests": asked, "next": advice.get(run.status)}
    return (
        {"run_id": run.run_id, "status": run.status}
        | ({"output": run.output} if run.has_output else {})
        | {key: value for key, value in details.items() if value}
        | {"cost_usd": run.total_cost_usd}
    )


def _result_schema(output: Schema) -> Schema:
    output = _undisputed(output)
    shared = {"$defs": output.pop("$defs")} if "$defs" in output else {}  # Its refs name the root.
    fields = {
        "run_id": _TEXT,
        "status": _TEXT | {"enum": _STATUSES},
        "output": {"description": "The workflow's output, once it has completed."} | output,
        "error": _TEXT,
        "requests": {"type": "array", "items": _REQUEST},
        "next": _TEXT | {"description": "What to do about a run that has not ended."},
        "cost_usd": {"type": ["number", "null"]},
    }
    return {"type": "object", "properties": fields, "required": ["run_id", "status"]} | shared


def _undisputed(schema: Schema) -> Schema:
    """Drop the rules that a client's validator may judge otherwise, and so refuse a finished run.

    To most, 19.99 is no multiple of 0.01. With rules gone, two choices of a `oneOf` may fit.
    """
    kept = {key: value for key, value in schema.items() if key not in _DISPUTED}
    if "oneOf" in kept:
        kept["anyOf"] = kept.pop("oneOf")
    return map_subschemas(kept, _undisputed)


def _annotations(programs: list[Program]) -> types.ToolAnnotations:
    """Derive hints from the declared effects. A `key` earns none: a failed run frees its key."""
    called = [each for p in programs for each in (*p.tools.values(), *p.agents.values())]
    changes_things = any(each.effect != "read" for each in called)
    only_reads = not changes_things and not any(map(_suspends, programs))
    return types.ToolAnnotations(
        read_only_hint=only_reads,
        destructive_hint=changes_things,
        idempotent_hint=only_reads,
        open_world_hint=bool(called),
    )


def _suspends(program: Program) -> bool:
    return any(TRAITS[node.op].suspends for _, node in program.graph.walk())


def _taking(fields: dict[str, Schema]) -> Schema:
    closed = {"required": list(fields), "additionalProperties": False}
    return {"type": "object", "properties": fields} | closed
