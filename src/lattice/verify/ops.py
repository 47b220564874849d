"""Executes the ops that have no body, symbolically. Their preconditions go to the evaluation."""

from dataclasses import dataclass
from itertools import combinations
from typing import assert_never

from lattice.lir import nodes
from lattice.lir.expressions import Expression
from lattice.lir.ladder import needs_confidence
from lattice.lir.schema import Schema, once_filled, types_of
from lattice.lir.values import Json, compact, path_steps
from lattice.verify import lists, reshaping, texts
from lattice.verify.evaluation import Evaluation
from lattice.verify.logic import FALSE, TRUE, Formula, all_of, const, free_choice, less
from lattice.verify.operators import listed, same
from lattice.verify.runs import Claim, Visit
from lattice.verify.schemas import inlined, may_fit, plausibly_fits, surely_fits
from lattice.verify.unknowns import unknown
from lattice.verify.values import NULL, Entry, Value, constant, first_of, record

_OPENING_KEYWORDS = {"allOf", "anyOf", "oneOf", "if", "dependentSchemas", "patternProperties"}


@dataclass(frozen=True, slots=True)
class SymbolicResult:
    """A node's symbolic result."""

    value: Value
    is_unsure: Formula = FALSE
    is_valid: Formula = FALSE
    """The value has passed its schema and checks even though the node is unsure."""
    is_answer: bool = False
    """It comes from a model, a tool, a person or a signal."""


def prepare(visit: Visit, evaluation: Evaluation) -> None:
    """Evaluate a call's arguments and key, which a run does before it tests policies."""
    if isinstance(node := visit.node, nodes.AgentCall):
        visit.args = record({"task": texts.template([evaluation.value(node.task.term, {})])})
    elif isinstance(node, nodes.ToolCall):
        given = evaluation.value(node.args.term, {})
        evaluation.need(given.is_a("object"))
        visit.args = reshaping.arguments(given, visit.tool_schema)
        _need_key(node.key, evaluation)


def _need_key(expression: Expression | None, evaluation: Evaluation) -> None:
    if expression is not None:
        key = evaluation.value(expression.term, {})
        evaluation.need(~key.is_a("null") & ~same(key, constant("")))


def perform(visit: Visit, node: nodes.Leaf, evaluation: Evaluation) -> SymbolicResult:
    program = visit.scope.runs.program
    match node:
        case nodes.Pack():
            return SymbolicResult(reshaping.pack(node, evaluation))
        case nodes.Merge():
            return SymbolicResult(reshaping.merge(node, evaluation))
        case nodes.Switch() if visit.scope.is_in_agent:  # Its cases then clash by shape alone.
            return SymbolicResult(unknown(node.result, evaluation.width))
        case nodes.Switch():
            return SymbolicResult(evaluation.value(node.value.term, {}))
        case nodes.Fail():
            evaluation.value(node.message.term, {})
            evaluation.need(FALSE)
            return SymbolicResult(NULL)
        case nodes.LlmNode():
            return _ask_model(visit, node, evaluation)
        case nodes.ToolCall():
            if not visit.is_attempt:
                claim_fit(visit, visit.tool_schema, evaluation)
        case nodes.AgentCall():
            claim_fit(visit, program.agents[node.agent].arguments, evaluation)
        case nodes.Human():
            for expression in filter(None, (node.ask, node.assignee)):
                evaluation.value(expression.term, {})
        case nodes.Wait(key=None):
            for expression in filter(None, (node.duration, node.time)):
                evaluation.value(expression.term, {})
            return SymbolicResult(NULL)
        case nodes.Wait():
            _need_key(node.key, evaluation)
        case _:
            assert_never(node)
    return SymbolicResult(unknown(node.result, evaluation.width), is_answer=True)


def claim_fit(visit: Visit, schema: Schema, evaluation: Evaluation) -> None:
    """Claim that the arguments fit. A run validates them too, so later nodes may assume it."""
    schema, context = inlined(schema), visit.context & evaluation.fine
    if (fits := surely_fits(visit.args, schema)) is not TRUE:
        plainly = ~plausibly_fits(visit.args, schema)
        visit.scope.claims.append(
            Claim("arguments", visit.scope, visit, context, ~fits, None, plainly, schema=schema)
        )
        evaluation.need(may_fit(visit.args, schema))


def _ask_model(visit: Visit, node: nodes.AnyLlmNode, evaluation: Evaluation) -> SymbolicResult:
    if node.instruction is not None:
        evaluation.value(node.instruction.term, {})
    visit.args = evaluation.value(node.input.term, {})
    if isinstance(node, nodes.Choose):
        value = _chosen(node, evaluation)
    else:
        value = unknown(_answer_schema(node), evaluation.width)
    is_weak = FALSE
    if needs_confidence(node):
        share = unknown({"type": "number", "minimum": 0, "maximum": 1}, None).scalar("number")
        visit.confidence, is_weak = share, less(share, const(node.min_confidence or 0))
    # A quote can be ambiguous, and tuning can set a threshold where the workflow has none.
    may_be_ambiguous = evaluation.width is None and (
        not node.min_confidence
        or node.tuning is not None
        or (isinstance(node, nodes.Extract) and (node.quote or node.split))
    )
    is_ambiguous = free_choice() if may_be_ambiguous else FALSE
    is_valid = ~is_ambiguous if isinstance(node, nodes.Extract) else TRUE
    return SymbolicResult(value, is_weak | is_ambiguous, is_valid, is_answer=True)


def _answer_schema(node: nodes.AnyLlmNode) -> Schema:
    """Return the schema of an accepted answer, which has no empty text and no extra field."""
    if isinstance(node, nodes.Write) and types_of(node.result) == {"string"}:
        return {"allOf": [node.result, {"minLength": 1}]}
    closed: Schema = _closed(node.result)
    if not isinstance(node, nodes.Extract):
        return closed
    rules = [once_filled(closed)]
    has_empty_default = '"default":""' in compact(node.result)  # It may stand in for a quote.
    for path in () if has_empty_default else node.quote:
        rule: Schema = {"minLength": 1}
        for step in reversed(path_steps(path)):
            rule = {"items": rule} if step == "[*]" else {"properties": {step: rule}}
        rules.append(rule)
    return {"allOf": rules}


def _closed(schema: Json) -> Json:
    if not isinstance(schema, dict) or schema.keys() & _OPENING_KEYWORDS:
        return schema
    closed = schema | ({"items": _closed(schema["items"])} if "items" in schema else {})
    if "properties" in schema and schema["properties"].keys() >= set(schema.get("required", ())):
        closed["properties"] = {name: _closed(each) for name, each in schema["properties"].items()}
        closed.setdefault("additionalProperties", False)
    return closed


def _chosen(node: nodes.Choose, evaluation: Evaluation) -> Value:
    parts = listed(evaluation, evaluation.value(node.options.term, {}))
    options = [part if isinstance(part, Entry) else lists.any_item(part) for part in parts]
    if evaluation.width is not None:
        evaluation.need(_have_own_ids(options, node.id_field))
    picked = [Entry(each.present & free_choice(), each.value) for each in options]
    chosen = first_of([*picked, *([Entry(TRUE, NULL)] if node.allow_none else options)])
    evaluation.need(chosen.present)
    return chosen.value


def _have_own_ids(options: list[Entry], field: str) -> Formula:
    ids = [(present, *item.member(field)) for present, item in options]
    named = (
        present.implies(has_id & (key.is_a("string") | key.is_a("number")))
        for present, has_id, key in ids
    )
    apart = (~(a[0] & b[0] & same(a[2], b[2])) for a, b in combinations(ids, 2))
    return all_of((*named, *apart))
