"""The workflow format as tables. They check a source, and they are its published schema."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias, get_args

from lattice.lir.durations import DURATION_PART
from lattice.lir.nodes import Cause, Ending, ModelClass
from lattice.lir.schema import Schema, Validator

VERSION = 1

Form: TypeAlias = dict[str, "Key"]


@dataclass(frozen=True)
class Key:
    """One key of the workflow format: its schema, its description and whether it is required."""

    expects: str
    """What the value must be, in words."""
    schema: Schema
    description: str = ""
    required: bool = False
    many: bool = False
    """It takes a list of such values, or one alone."""
    form: Form | None = None

    def __call__(self, description: str, *, required: bool = False, many: bool = False) -> "Key":
        return replace(self, description=description, required=required, many=many)

    @property
    def may_be_empty(self) -> bool:
        """Say whether an empty value means absent. An empty `when` or `usd` would lift a limit."""
        return bool(self.schema) and not self.required and (self.many or self.form is not None)

    @cached_property
    def validator(self) -> Validator:
        return Validator(self.schema)


def _one_of(*words: str) -> Key:
    return Key(f"one of {', '.join(words)}", {"type": "string", "enum": list(words)})


def _whole(least: int, most: int = 10**9) -> Key:
    schema = {"type": "integer", "minimum": least, "maximum": most}
    return Key(f"a whole number from {least} to {most:,}", schema)


def _mapping(form: Form) -> Key:
    return Key(f"a mapping of {', '.join(form)}", {"type": "object"}, form=form)


_VALUE = Key("a value", {})
_TEXT = Key("text", {"type": "string"})
_NAME = Key("a name", {"type": "string", "minLength": 1})
_EXPRESSION = Key("an expression", {"type": ["string", "boolean", "number"]})
_FLAG = Key("true or false", {"type": "boolean"})
_SHARE = Key("a number from 0 to 1", {"type": "number", "minimum": 0, "maximum": 1})
_SCHEMA = Key("a JSON Schema, such as `{type: string}`", {"type": "object"})
_MODEL = _one_of(*get_args(ModelClass))
_DURATION = Key(
    "a duration, such as 30s, 5m or 2d",
    {"type": ["string", "number"], "pattern": f"^({DURATION_PART} ?)+$", "minimum": 0},
)

EDGE: Form = {
    "from": _NAME("The node that the edge leaves.", required=True),
    "to": _NAME("The node that waits for it.", required=True),
    "when": _EXPRESSION("The edge is taken only if this holds as its source ends."),
    "outcome": _one_of(*get_args(Ending))("How the source must end. Default: ok.", many=True),
    "case": _VALUE("From a SWITCH: the value, or values, for which it is taken.", many=True),
    "default": _FLAG("From a SWITCH: taken if no `case` matches."),
}

GRAPH: Form = {
    "nodes": Key("a mapping of ids to nodes", {"type": "object"})(
        "The steps, by id.", required=True
    ),
    "edges": _mapping(EDGE)("What waits for what, and on which condition.", many=True),
    "output": _VALUE("The result, computed when every node has settled.", required=True),
    "concurrency": _whole(1)("How many of these nodes may be working at once."),
}

_BUDGET: Form = {
    "usd": Key("a number of dollars", {"type": "number", "minimum": 0, "maximum": 10**9})(
        "The most that a run may cost."
    ),
    "tokens": _whole(0, 10**12)("The most tokens that a run may use."),
    "warn_at": _SHARE("The share of the budget at which an alert is raised."),
    "prove": _FLAG("With false, the budget is a cap but the worst case may exceed it."),
}

_POLICY: Form = {
    "name": _NAME("What reports call this policy.", required=True),
    "tool": _NAME("It binds every call of this tool, in bodies and callees too."),
    "at": _NAME("It binds this node. Inside a body, write `outer/inner`."),
    "require": _EXPRESSION("What must hold there. `$args` is a call's arguments.", required=True),
}

WORKFLOW: Form = {
    "$schema": _TEXT("For editors: where this schema is."),
    "lattice": Key(str(VERSION), {"const": VERSION})("The format's version.", required=True),
    "name": _NAME("What runs and reports call this workflow.", required=True),
    "description": _TEXT("What it is for."),
    "input": _SCHEMA("The schema of `$in`. Default: any object."),
    "schemas": Key("a mapping of names to schemas", {"type": "object"})(
        "Named schemas, for `$ref`."
    ),
    "key": _EXPRESSION("Over `$in`. A run whose key was seen before returns the earlier run."),
    "budget": _mapping(_BUDGET)("Limits on one run, its resumes included."),
    **GRAPH,
    "policies": _mapping(_POLICY)("Rules that are proved before a run.", many=True),
}

_ANY_NODE: Form = {
    "op": _NAME("What the node does.", required=True),
    "description": _TEXT("A note for readers. No model sees it."),
    "after": _NAME("Nodes that must end ok first: short for plain edges.", many=True),
    "join": _one_of("all", "any")("Whether all incoming edges must be taken, or any one."),
    "checks": _EXPRESSION("Conditions on the result, `$out`.", many=True),
}
NODE: Form = _ANY_NODE | {"out": _NAME("The variable for the result: `$vars.x` or `$tmp.x`.")}

_RETRY: Form = {
    "attempts": _whole(1, 1000)("How many tries in all. Default: 3."),
    "backoff": _DURATION("The first pause, which doubles each time. Default: 500ms."),
}
_EFFECT: Form = NODE | {
    "timeout": _DURATION("The limit on each attempt."),
    "retry": _mapping(_RETRY)("How to try again, where a repeat is safe."),
}

_ESCALATION: Form = {
    "to": _MODEL("The class to ask next.", required=True),
    "after": _one_of(*get_args(Cause))("The causes that lead there. Default: all.", many=True),
}
_LLM: Form = _EFFECT | {
    "input": _VALUE("What the model reads. Default: `$in`."),
    "instruction": _VALUE("What the model is asked to do."),
    "model": _MODEL("The class of model to ask first. Default: SMALL_EXEC."),
    "repairs": _whole(0, 100)("How often each model may mend an invalid answer. Default: 2."),
    "max_input_tokens": _whole(1)("The limit on a prompt. Default: from the schemas."),
    "max_output_tokens": _whole(1)("The limit on a reply. Default: from the schemas."),
    "examples": _NAME("A JSON Lines or CSV file of this node's `input` and `expected`."),
    "learned": _FLAG("Whether the learned tier is asked. Default: by the examples and model."),
    "min_confidence": _SHARE(
        "An answer below this is unsure. By default 0.8 for heads and embedded models."
    ),
    "escalate": _mapping(_ESCALATION)("When to ask a larger model.", many=True),
}

_BODY = _mapping(GRAPH)("The graph to run. It writes only `$tmp`.", required=True)
_AS = Key(
    "a name, such as `item`", {"type": "string", "pattern": r"^[^\s$.\[\]0-9-][^\s$.\[\]-]*$"}
)

OPS: dict[str, Form] = {
    "TOOL_CALL": _EFFECT
    | {
        "tool": _NAME("The tool to call.", required=True),
        "args": _VALUE("Its arguments: a mapping, or an expression that gives an object."),
        "key": _EXPRESSION("A second call with the same key gets the first one's result."),
    },
    "AGENT": _EFFECT
    | {
        "task": _VALUE("What the agent is asked to do.", required=True),
        "agent": _NAME("The agent to ask."),
        "agents": _NAME("The agents to route among. Default: all that meet `needs`.", many=True),
        "needs": _NAME("The capabilities that the agent must have.", many=True),
    },
    "HUMAN": NODE
    | {
        "ask": _VALUE("The question. Required, unless the node `corrects` another."),
        "schema": _SCHEMA("The answer's schema. Default: `{approved, comment}`."),
        "corrects": _NAME("An earlier node, whose schema, checks and candidate are used."),
        "assignee": _VALUE("The person or group that alone may answer. Default: any reviewer."),
        "among": _NAME("The group that a computed `assignee` must be in."),
        "approvals": _whole(1, 10)("How many different people must approve. Default: 1."),
        "remind": _DURATION("How long to wait before each reminder."),
        "timeout": _DURATION("How long to wait before the node fails."),
    },
    "WAIT": NODE
    | {
        "for": _VALUE("How long to wait, such as `2d`. Give this, `until` or `event`."),
        "until": _VALUE("The date or time to wait for, such as `2030-03-01T09:00+01:00`."),
        "timezone": _NAME("The zone of an `until` that has no offset, such as Europe/Berlin."),
        "event": _NAME("The event to wait for, which a signal delivers."),
        "key": _VALUE("Which signal of that event is for this run, such as `$in.order_id`."),
        "schema": _SCHEMA("The schema of the event's data. Default: any value."),
        "timeout": _DURATION("How long to wait for the event before the node fails."),
    },
    "PACK": NODE
    | {
        "value": _VALUE("The value to hold.", required=True),
        "pick": _NAME("The paths to keep, such as `lines[*].amount`.", many=True),
        "max_items": _whole(0)("Every list is cut to this length."),
        "max_chars": _whole(0)("Every string is cut to this length."),
        "max_tokens": _whole(1)("The whole is trimmed to about this size."),
    },
    "MERGE": NODE
    | {
        "values": _VALUE("What to combine. Unset ones are left out.", required=True, many=True),
        "strategy": _one_of("deep", "shallow", "concat", "first")("How. Default: deep."),
    },
    "SWITCH": _ANY_NODE | {"value": _VALUE("What each edge's `case` is held to.", required=True)},
    "FAIL": _ANY_NODE | {"message": _VALUE("Why this input is rejected.", required=True)},
    "MAP": NODE
    | {
        "over": _VALUE("The list.", required=True),
        "as": _AS("The item is `$tmp.<as>`. Default: item."),
        "max_items": _whole(0)("A longer list fails. Default: the list's `maxItems`."),
        "concurrency": _whole(1)("How many items may be working at once. Default: 8."),
        "on_error": _one_of("fail", "skip", "keep")(
            "A failed item fails the node (the default), is left out, or is kept as null."
        ),
        "body": _BODY,
    },
    "LOOP": NODE
    | {
        "start": _VALUE("What the first round is given. Default: null."),
        "as": _AS("The round before's output is `$tmp.<as>`. Default: previous."),
        "until": _EXPRESSION("Tested on each round's output, `$out`.", required=True),
        "max_rounds": _whole(1)("Running out of rounds is unsure.", required=True),
        "body": _BODY,
    },
    "CALL": NODE
    | {
        "workflow": _NAME("The path of the workflow to run.", required=True),
        "input": _VALUE("Its `$in`. Default: `{}`."),
    },
    "LLM_CLASSIFY": _LLM
    | {
        "labels": Key(
            "a list of labels, or a mapping of labels to descriptions",
            {"type": ["array", "object"], "minItems": 1, "minProperties": 1},
        )("The labels to choose among.", required=True),
        "multiple": _FLAG("With true, the answer is a list of labels."),
        "otherwise": _NAME("The label for when no other fits. Default: one such as `other`."),
        "unlabelled": _NAME("A file of rows with an `input` and no answer, to learn from."),
    },
    "LLM_EXTRACT": _LLM
    | {
        "schema": _SCHEMA("The object to fill in.", required=True),
        "quote": _NAME("Fields that must appear in the input: `lines[*].amount`.", many=True),
        "locale": _NAME("How the input writes numbers and dates, such as de-DE."),
        "split": _FLAG("With true, a long text is read in parts and the arrays are joined."),
    },
    "LLM_CHOOSE": _LLM
    | {
        "from": _VALUE("The list of objects to choose from.", required=True),
        "id": _NAME("The field that tells them apart. Default: id."),
        "allow_none": _FLAG("With true, the answer may be null."),
    },
    "LLM_WRITE": _LLM
    | {
        "max_words": _whole(1)("The most words to write."),
        "max_chars": _whole(1)("The most characters to write."),
        "schema": _SCHEMA("The answer's schema. Default: a string within the bound."),
    },
}
