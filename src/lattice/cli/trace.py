"""`lattice show`: a run's events as a tree of steps."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from re import sub

from lattice.contracts import events as kinds
from lattice.contracts.events import Event
from lattice.contracts.journal import RunRecord
from lattice.interpreter.agent_op import AGENT_STARTED
from lattice.interpreter.llm.learned import RUNG
from lattice.lir.errors import UsageError, suggest
from lattice.lir.program import Program
from lattice.lir.values import Json, as_text, to_usd
from lattice.runtime.history import enclosing
from lattice.runtime.runs import Run
from lattice.runtime.wording import call_text, clock_time, counted, dollars, usage_of

_CUT_AT = 1200
_RUN_NOTES = {
    kinds.RUN_RESUMED: "resumed",
    kinds.RUN_REOPENED: "reopened, to try {steps} again",
    kinds.RUN_STOPPING: "stopping: {message}",
    kinds.RUN_STATUS: "{status}",
    kinds.ALERT: "alert: {message}",
}


@dataclass
class _Branch:
    events: list[Event] = field(default_factory=list)
    inner: dict[str, "_Branch"] = field(default_factory=dict)
    began: float = 0.0


def events_of_step(events: Iterable[Event], step: str) -> Iterator[Event]:
    """Those of the step and all inside it. `lines/check` is that node in every item."""
    known: set[str] = set()
    for event in events:
        paths = {*enclosing(event.step), event.step}
        paths |= set(map(_node_of, paths))
        known |= paths
        if step in paths:
            yield event
    if step not in known:
        raise UsageError(f"the run has no step `{step}`", fix=suggest(step, sorted(known - {""})))


def trace_lines(
    run: Run, record: RunRecord, program: Program, events: Iterable[Event], full: bool
) -> Iterator[str]:
    root = _Branch()
    for event in events:
        branch = root
        for path in filter(None, (*enclosing(event.step), event.step)):
            branch = branch.inner.setdefault(path, _Branch(began=event.at))
        branch.events.append(event)
    writer = _Writer({path: node.op for path, node in program.graph.walk()}, full)
    usage = usage_of(run.model_calls, run.total_cost_usd)
    yield f"{run.run_id}  {run.workflow}  {run.status}  {clock_time(run.started_at)}  {usage}"
    origins = (("batch", record.batch_id), ("forked from", record.forked_from))
    yield from (f"{label}: {origin}" for label, origin in origins if origin)
    yield from writer.labelled("input", record.input)
    yield from writer.tree(root)
    for event in root.events:
        if "fork" in event.data:
            yield f"{clock_time(event.at)}  forked, with effects, as {event.data['fork']}"
        elif event.kind in _RUN_NOTES:
            yield f"{clock_time(event.at)}  {_RUN_NOTES[event.kind].format(**event.data)}"
    if run.status == "completed":
        yield from writer.labelled("output", run.output)
    elif run.error:
        yield f"error: {run.error}"


@dataclass
class _Writer:
    ops: dict[str, str]
    full: bool

    def tree(self, branch: _Branch) -> Iterator[str]:
        steps = sorted(branch.inner.items(), key=lambda each: _item_number(each[0]))
        for number, (path, inner) in enumerate(steps, start=1):
            first, rest = ("└─ ", "   ") if number == len(branch.inner) else ("├─ ", "│  ")
            yield first + self._heading(path, inner)
            for line in (*self.tree(inner), *self._details(inner.events)):
                yield (rest + line).rstrip()

    def labelled(self, label: str, value: Json) -> Iterator[str]:
        text = as_text(value)
        if len(text) > _CUT_AT and not self.full:
            cut = f" … {len(text) - _CUT_AT:,} more characters (--full) … "
            text = text[: _CUT_AT // 2] + cut + text[-_CUT_AT // 2 :]
        first, *rest = text.splitlines() or [""]
        yield f"{label}: {first}"
        yield from (" " * (len(label) + 2) + line for line in rest)

    def _heading(self, path: str, branch: _Branch) -> str:
        parts = [path.rpartition("/")[2], self.ops.get(_node_of(path), "")]
        last = branch.events[-1] if branch.events else None
        if last is None or last.kind != kinds.STEP_ENDED:
            parts.append(_WAITS.get(_open_request(last), "unfinished"))
        elif "from" in last.data:
            parts += [last.data["ending"], "set" if "replaced" in last.data else "inherited"]
        else:
            parts.append(last.data["ending"])
            if rung := last.data.get("rung"):
                parts.append("by the learned tier" if rung == RUNG else f"by {rung}")
            if (confidence := last.data.get("confidence")) is not None:
                parts.append(f"confidence {confidence:.2f}")
            if last.data["ending"] != "skipped":
                parts.append(_duration(last.at - branch.began))
        return "  ".join(filter(None, parts))

    def _details(self, events: list[Event]) -> Iterator[str]:
        started: dict[int, Event] = {}
        for event in events:
            data = event.data
            if event.kind == kinds.EFFECT_STARTED:
                started[data["attempt"]] = event
                yield from self._request(data)
            elif event.kind == kinds.EFFECT_ENDED and "request" not in data:
                yield from self._result(started[data["attempt"]], event)
            elif event.kind == kinds.EFFECT_ENDED:
                yield from self._decision(data["request"], data["result"] or {})
            elif event.kind == kinds.STEP_ENDED:
                if data.get("message") and "step" not in data:
                    yield from self.labelled(data["code"], data["message"])
                if "value" in data:
                    label = "output" if event.step.endswith("]") else "result"
                    is_ok = data["ending"] == "ok"
                    yield from self.labelled(label if is_ok else "candidate", data["value"])
            elif event.kind == kinds.EFFECT_WITHDRAWN:
                is_call = data["type"] == "model"
                yield "  (not carried out)" if is_call else "the request was closed unanswered"
            elif event.kind != kinds.SCOPE_FAILING:
                yield from self._note(event.kind, data)

    def _request(self, data: dict[str, Json]) -> Iterator[str]:
        request = data["request"]
        if request["type"] == "model":
            yield f"{request['purpose']}: {data['model']} ({request['model']})"
            messages = request["messages"]
            shown = messages if self.full or len(messages) <= 2 else [messages[0], messages[-1]]
            for number, (role, content) in enumerate(shown):
                if number and len(shown) < len(messages):
                    yield f"  … {counted(len(messages) - 2, 'more message')} (--full)"
                yield from self.labelled(f"  {role}", content)
        elif request["type"] in ("tool", "agent"):
            call = call_text(request["name"], request["args"])
            yield from self.labelled(f"call ({request['effect']})", call)
        else:
            label = "asked" if request["type"] == "question" else "in doubt"
            yield from self.labelled(f"{label} ({data['request_id']})", request["ask"])
            for permit in request["context"].get("permits", ()):
                yield from self.labelled("  permits", call_text(permit["tool"], permit["args"]))

    def _result(self, start: Event, end: Event) -> Iterator[str]:
        data, result = end.data, end.data["result"]
        if "at" in data:
            who = f"by {data['by']} " if data["by"] else ""
            answer = result["value"] if "value" in result else result["message"]
            yield from self.labelled(f"  {who}at {clock_time(data['at'])}", answer)
            return
        if result["type"] == "failure":
            yield from self.labelled(f"  {result['code']}", result["message"])
        elif result["type"] == "reply":
            yield from self.labelled(f"  reply{_FINISHES[result.get('finish')]}", result["text"])
        facts = [_duration(end.at - start.at)]
        if data.get("called") is False:
            facts = (
                ["not called", "an earlier call's result"] if "value" in result else ["not called"]
            )
        if (used := data.get("used")) and (used["tokens"] or used["nanos"]):
            usd = None if used["nanos"] is None else to_usd(used["nanos"])
            parts = [f"{result[key]:,} {name}" for key, name in _PARTS.items() if result.get(key)]
            facts += [counted(used["tokens"], "token"), *parts, dollars(usd)]
        yield f"  ({', '.join(facts)})"

    def _decision(self, request: dict[str, Json], result: dict[str, Json]) -> Iterator[str]:
        if result.get("type") == "guess":
            yield from self.labelled("learned tier", result["answer"])
            likeliest = [f"{as_text(name)} {p:.2f}" for name, p in result.get("ranked", [])[:3]]
            confidence = f"confidence {result['confidence']:.2f}"
            yield f"  ({'; '.join(filter(None, (confidence, ', '.join(likeliest))))})"
        elif request["type"] == "route":
            yield f"routed to {result['value']['agent']}, of {', '.join(request['agents'])}"

    def _note(self, kind: str, data: dict[str, Json]) -> Iterator[str]:
        if kind == "escalation":
            yield f"escalated from {data['from']} to {data['to']}: {data['cause']}"
        elif kind == AGENT_STARTED:
            yield f"agent: {data['agent']}"
        elif kind == kinds.REWARDED:
            yield f"the router's reward: {data['reward']:.2f}"
        elif kind == kinds.TAUGHT:
            yield "this answer is kept for `lattice learn`"
        elif kind == "rejected":
            for problem in data["problems"] or [{"message": data["cause"]}]:
                place = f"{problem['field']}: " if problem.get("field") else ""
                yield from self.labelled("  rejected", place + problem["message"])
        else:
            label = "repair packet" if kind == "repair" else kind
            yield from self.labelled(label, data.get("packet") or data.get("message") or data)


_FINISHES = {None: "", "stop": "", "truncated": " (cut off)", "refused": " (refused)"}
_PARTS = {
    "cached_tokens": "cached",
    "cache_write_tokens": "written to the cache",
    "reasoning_tokens": "of reasoning",
}
_WAITS = {"question": "waiting", "doubt": "in doubt"}


def _open_request(last: Event | None) -> str:
    return last.data["request"]["type"] if last and last.kind == kinds.EFFECT_STARTED else ""


def _node_of(path: str) -> str:
    return sub(r"\[\d*\](?=/)", "", path)


def _item_number(path: str) -> int:
    """Items are listed by number, and nodes as they began."""
    return int(path.rpartition("[")[2][:-1] or 0) if path.endswith("]") else 0


def _duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    return f"{seconds:.1f} s" if seconds < 3600 else f"{seconds / 3600:.1f} h"
