"""The planner's questions to a model. Each round of them runs as a workflow of LLM ops."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from lattice.contracts.outcomes import Outcome
from lattice.lir.errors import LatticeError
from lattice.lir.nodes import ModelClass
from lattice.lir.schema import Schema, types_of, without_null
from lattice.lir.values import Json, to_nanos
from lattice.planning.lowering import DataWorkflow, literal
from lattice.planning.mentions import QUOTATION, locale_of
from lattice.service import (
    Caps,
    Run,
    RunRequest,
    Service,
)

WORKFLOW = "planning"

_EXAMPLES = Path(__file__).with_name("requests.jsonl")
_MOST_FOR_A_PROMPT = 24
# Bounds are left out: to meet one, a model would pick some other number from the text.
_KEPT = ("description", "enum", "pattern", "format")
_NO_ANSWER = ("invalid", "unsure", "ambiguous", "truncated", "refused", "too_long")


@dataclass(frozen=True)
class PlannerQuestion:
    """One thing to ask the model about a text."""

    name: str
    node: dict[str, Json]
    """An LLM node, without its `input` and `out`."""
    text: str


def is_request(text: str) -> PlannerQuestion:
    labels = {
        "request": "asks for something to be done or answered",
        "detail": "only states a fact, or is part of a sentence",
    }
    node = {"op": "LLM_CLASSIFY", "labels": labels, "examples": str(_EXAMPLES), "learned": False}
    return PlannerQuestion("divide", node, _gist(text))


def which_action(text: str, actions: Mapping[str, str], packet: str = "") -> PlannerQuestion:
    node = {
        "op": "LLM_CLASSIFY",
        "instruction": literal(f"Which action does the request ask for? {packet}".strip()),
        "labels": dict(actions),
        "learned": len(actions) > _MOST_FOR_A_PROMPT,
    }
    return PlannerQuestion("choose_again" if packet else "choose", node, _gist(text))


def arguments(
    name: str, purpose: str, text: str, fields: Mapping[str, Schema], packet: str = ""
) -> PlannerQuestion:
    """Ask for a tool's arguments. At first any may be absent; with a repair packet, none."""
    quote: list[str] = []
    blanks = {field: _blank(schema, field, quote) for field, schema in fields.items()}
    node = {
        "op": "LLM_EXTRACT",
        "instruction": literal(f"Copy the details for this action: {purpose} {packet}".strip()),
        "schema": {"type": "object", "properties": blanks, "required": [*blanks] if packet else []},
        "quote": quote,
        "repairs": 0 if packet else 1,
    }
    node |= {"locale": locale} if (locale := locale_of(text)) else {}
    return PlannerQuestion(f"{'mend' if packet else 'fill'}_{name}", node, text)


def which_source(text: str, wanted: str, sources: Mapping[str, str]) -> PlannerQuestion:
    node = {
        "op": "LLM_CHOOSE",
        "instruction": literal(f"Which earlier result is the {wanted} of this request?"),
        "from": literal([{"id": key, "description": about} for key, about in sources.items()]),
        "allow_none": True,
        "learned": False,
    }
    return PlannerQuestion("link", node, text)


def _gist(text: str) -> str:
    """Blank out quoted sentences, which have no bearing on what is to be done with them."""
    return QUOTATION.sub(lambda found: '"…"' if " " in found[0] else found[0], text)


def _blank(declared: Schema, path: str, quote: list[str], depth: int = 0) -> Schema:
    """Return the schema that the model fills for an argument. Add copied paths to `quote`."""
    schema, kinds = without_null(declared), types_of(declared)
    blank = {key: schema[key] for key in _KEPT if key in schema}
    if "properties" in schema and depth < 3:
        fields = schema["properties"].items()
        inner = {name: _blank(each, f"{path}.{name}", quote, depth + 1) for name, each in fields}
        return blank | {"type": "object", "properties": inner}
    if schema.get("type") == "array" and depth < 3:
        items = _blank(schema.get("items", {}), f"{path}[*]", quote, depth + 1)
        return blank | {"type": "array", "items": items, "maxItems": 20}
    if "enum" in schema or kinds - {"null"} == {"boolean"}:
        return blank | ({} if "enum" in schema else {"type": "boolean"})
    quote.append(path)
    if "integer" in kinds and "object" not in kinds:
        blank.pop("pattern", None)
        return blank | {"type": "number" if "number" in kinds else "integer"}
    return blank | {"type": "string"}


class Asker:
    """Puts questions to the model. All of its runs together keep within one pair of caps."""

    def __init__(self, service: Service, model: ModelClass, caps: Caps) -> None:
        self._service, self._model, self._caps = service, model, caps
        self.runs: list[Run] = []

    @property
    def cost_usd(self) -> float | None:
        costs = [run.total_cost_usd for run in self.runs]
        return None if None in costs else round(sum(filter(None, costs)), 9)

    async def ask(self, questions: Sequence[PlannerQuestion]) -> list[Outcome]:
        """Return each question's outcome, ok or not. Raise if the model is down."""
        if not questions:
            return []
        groups: dict[str, list[PlannerQuestion]] = {}
        steps = []
        for question in questions:
            name = question.name
            while name in groups and groups[name][0].node != question.node:
                name += "_"
            steps.append(f"each_{name}[{len(groups.setdefault(name, []))}]/{question.name}")
            groups[name].append(question)
        run = await self._run(groups)
        history = self._service.runs.history(run.run_id)
        outcomes = [each for each in map(history.outcome, steps) if each]
        faults = [o for o in outcomes if o.ending == "failed" and o.code not in _NO_ANSWER]
        if run.status != "completed" or faults:
            code = run.error_code or (faults[0].code if faults else run.status)
            cause = run.error or (faults[0].message if faults else run.status)
            fix = f"`lattice show {run.run_id}` has the details"
            raise LatticeError(f"planning failed: {cause}", fix=fix, code=code)
        return outcomes

    async def _run(self, groups: dict[str, list[PlannerQuestion]]) -> Run:
        service = self._service
        nodes = {f"each_{name}": self._map(name, each[0]) for name, each in groups.items()}
        output = {name: f"$vars.{name}" for name in groups}
        document = {"lattice": 1, "name": WORKFLOW, "nodes": nodes, "output": output}
        runnable = service.workflows.check(DataWorkflow(document)).runnable()
        caps = remaining_caps(self._caps, self.cost_usd, sum(run.tokens for run in self.runs))
        given = {name: [each.text for each in group] for name, group in groups.items()}
        self.runs.append(await service.runs.run(RunRequest(runnable, given, caps)))
        return self.runs[-1]

    def _map(self, name: str, question: PlannerQuestion) -> Json:
        wiring: dict[str, Json] = {
            "input": "{{ string($tmp.item) }}",
            "model": self._model,
            "out": "$tmp.answer",
        }
        if not question.node.get("learned"):  # A head's threshold also decides if a model is asked.
            wiring["min_confidence"] = 0  # The planner weighs confidence itself.
        return {
            "op": "MAP",
            "over": f"$in.{name}",
            "max_items": 1_000,
            "on_error": "keep",
            "body": {"nodes": {question.name: question.node | wiring}, "output": "$tmp.answer"},
            "out": f"$vars.{name}",
        }


def remaining_caps(caps: Caps, usd: float | None, tokens: int) -> Caps:
    """Return what remains of the caps after this much has been spent."""
    return Caps(
        None if caps.nanos is None else max(0, caps.nanos - to_nanos(usd or 0)),
        None if caps.tokens is None else max(0, caps.tokens - tokens),
    )
