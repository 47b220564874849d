"""`lattice show`: a run's steps, as lines of text."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from lattice.contracts.events import Event
from lattice.contracts.runs import RunRecord
from lattice.interpreter.llm.learned import RUNG
from lattice.lir.program import Program
from lattice.lir.values import Json, as_text
from lattice.runtime.reading import attempts
from lattice.runtime.reading.runs import Run, usage_in_words
from lattice.runtime.reading.steps import Step, StepTree
from lattice.runtime.wording import clock_time, counted, dollars

_CUT_AT = 1200
_FINISHES = {"stop": "", "truncated": " (cut off)", "refused": " (refused)"}
_PARTS = {
    "cached_tokens": "cached",
    "cache_write_tokens": "written to the cache",
    "reasoning_tokens": "of reasoning",
}
_UNENDED = {"waiting": "waiting", "in_doubt": "in doubt", "stopped": "unfinished"}


def trace_lines(
    run: Run, record: RunRecord, program: Program, events: Iterable[Event], full: bool
) -> Iterator[str]:
    by_seq = {event.seq: event for event in events}
    tree = StepTree(program, by_seq.values())
    writer = _Writer(tree, by_seq, full)
    usage = usage_in_words(run)
    yield f"{run.run_id}  {run.workflow}  {run.state}  {clock_time(run.started_at)}  {usage}"
    origins = (("batch", record.batch_id), ("forked from", record.forked_from))
    yield from (f"{label}: {origin}" for label, origin in origins if origin)
    yield from writer.labelled("input", record.input)
    yield from writer.inside(tree.root)
    for note in writer.moves_at(tree.root):
        if isinstance(note, attempts.NoteMove):
            yield f"{clock_time(note.at)}  {note.text}"
    if run.status in ("completed", "repeat") and not run.error:
        yield from writer.labelled("output", run.output)
    elif run.error:
        yield f"error: {run.error}"
    if run.next_step:
        yield run.next_step


@dataclass
class _Writer:
    """Formats a run's steps, and the attempts inside each, as indented lines."""

    tree: StepTree
    events: dict[int, Event]
    full: bool

    def moves_at(self, step: Step) -> list[attempts.Move]:
        return attempts.moves_of(self.events[seq] for seq in step.seqs)

    def inside(self, outer: Step) -> Iterator[str]:
        for number, step in enumerate(outer.in_order(), start=1):
            first, rest = ("└─ ", "   ") if number == len(outer.inner) else ("├─ ", "│  ")
            yield first + self._heading(step)
            own = (line for move in self.moves_at(step) for line in self._move(move, step))
            for line in (*self.inside(step), *own, *_field_confidences(step)):
                yield (rest + line).rstrip()

    def labelled(self, label: str, value: Json) -> Iterator[str]:
        text = as_text(value)
        if len(text) > _CUT_AT and not self.full:
            cut = f" … {len(text) - _CUT_AT:,} more characters (--full) … "
            text = text[: _CUT_AT // 2] + cut + text[-_CUT_AT // 2 :]
        first, *rest = text.splitlines() or [""]
        yield f"{label}: {first}"
        yield from (" " * (len(label) + 2) + line for line in rest)

    def _heading(self, step: Step) -> str:
        state = self.tree.state_of(step, is_live=False)
        parts = [step.name, self.tree.op_of(step), _UNENDED.get(state, state), step.origin]
        if step.ended_at is not None and not step.origin:
            if step.rung:
                parts.append("by the learned tier" if step.rung == RUNG else f"by {step.rung}")
            if step.confidence is not None:
                parts.append(f"confidence {step.confidence:.2f}")
            if state != "skipped":
                parts.append(_duration(step.ended_at - step.began_at))
        return "  ".join(filter(None, parts))

    def _move(self, move: attempts.Move, step: Step) -> Iterator[str]:
        match move:
            case attempts.ModelMove():
                yield from self._prompt(move)
                yield from self._result(move)
            case attempts.ToolMove():
                yield from self.labelled(f"call ({move.effect})", move.call)
                yield from self._result(move)
            case attempts.PersonMove():
                yield from self._request(move)
            case attempts.GuessMove():
                yield from self.labelled("learned tier", move.answer)
                best = (
                    f"{as_text(each.answer)} {each.probability:.2f}" for each in move.ranked[:3]
                )
                facts = f"confidence {move.confidence:.2f}", ", ".join(best)
                yield f"  ({'; '.join(filter(None, facts))})"
            case attempts.RejectionMove():
                for each in move.complaints:
                    place = f"{each.field}: " if each.field else ""
                    yield from self.labelled("  rejected", place + each.message)
            case attempts.RepairMove():
                yield from self.labelled("repair packet", move.packet)
            case attempts.EscalationMove():
                yield f"escalated from {move.source} to {move.target}: {move.cause}"
            case attempts.CorrectionMove():
                yield from self.labelled("corrected", "; ".join(move.fixes))
            case attempts.NoteMove():
                yield from move.text.splitlines()
            case attempts.EndMove():
                if move.failure and move.failed_at is None:
                    yield from self.labelled(move.failure.code, move.failure.message)
                if move.has_value:
                    label = "output" if step.is_item else "result"
                    yield from self.labelled(
                        label if move.ending == "ok" else "candidate", move.value
                    )

    def _prompt(self, call: attempts.ModelMove) -> Iterator[str]:
        yield f"{call.purpose}: {call.model} ({call.rung})"
        messages = call.messages
        shown = messages if self.full or len(messages) <= 2 else [messages[0], messages[-1]]
        for number, said in enumerate(shown):
            if number and len(shown) < len(messages):
                yield f"  … {counted(len(messages) - 2, 'more message')} (--full)"
            yield from self.labelled(f"  {said.role}", said.content)

    def _result(self, call: attempts.ModelMove | attempts.ToolMove) -> Iterator[str]:
        if call.is_withdrawn:
            yield "  (not carried out)"
        if call.ended_at is None:
            return
        facts = [_duration(call.ended_at - call.at)]
        if call.failure:
            yield from self.labelled(f"  {call.failure.code}", call.failure.message)
        elif isinstance(call, attempts.ModelMove):
            yield from self.labelled(f"  reply{_FINISHES[call.finish]}", call.reply)
        if isinstance(call, attempts.ToolMove) and not call.was_called:
            facts = ["not called"] if call.failure else ["not called", "an earlier call's result"]
        if usage := call.usage:
            counts = {name: getattr(usage, key) for key, name in _PARTS.items()}
            parts = [f"{count:,} {name}" for name, count in counts.items() if count]
            cost = dollars(usage.cost_usd, is_bound=usage.is_cost_bound)
            facts += [counted(usage.tokens, "token"), *parts, cost]
        yield f"  ({', '.join(facts)})"

    def _request(self, asked: attempts.PersonMove) -> Iterator[str]:
        label = "asked" if asked.kind == "question" else "in doubt"
        yield from self.labelled(f"{label} ({asked.request_id})", asked.ask)
        if asked.assignee:
            yield f"  assigned to {asked.assignee}"
        for name in asked.approved_by:
            yield f"  approved by {name}"
        for permit in asked.permits:
            yield from self.labelled("  permits", permit)
        if asked.is_withdrawn:
            yield "the request was closed unanswered"
        elif asked.ended_at is not None:
            who = f"by {asked.by} " if asked.by else ""
            answer = asked.failure.message if asked.failure else asked.value
            yield from self.labelled(f"  {who}at {clock_time(asked.ended_at)}", answer)


def _field_confidences(step: Step) -> Iterator[str]:
    if fields := step.field_confidences:
        yield "confidence: " + ", ".join(f"{name} {each:.2f}" for name, each in fields.items())


def _duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    return f"{seconds:.1f} s" if seconds < 3600 else f"{seconds / 3600:.1f} h"
