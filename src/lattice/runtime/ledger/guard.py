"""Keeps one run from making a call that was made before, and records the calls that it makes."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple, Protocol

from lattice.contracts import events
from lattice.contracts.effects import (
    REPEAT,
    RESTORED,
    Address,
    AskPerson,
    CallTool,
    Failure,
    Returned,
    SettleDoubt,
)
from lattice.contracts.ledger import CallId, Entry
from lattice.contracts.outcomes import Outcome
from lattice.contracts.runs import RunRecord
from lattice.contracts.tools import BoundTool
from lattice.interpreter.scope import is_unknown
from lattice.interpreter.tool_op import KEY_CONFLICT, UNCLEAR_REPEAT
from lattice.lir.schema import Validator
from lattice.lir.values import canonical
from lattice.runtime.ledger.fingerprints import Fingerprints, RunFingerprints, origin_of
from lattice.runtime.ledger.holds import held_call
from lattice.runtime.ledger.matching import CallLedger, Match, idempotency_key
from lattice.runtime.reading.history import History, enclosing, without_items
from lattice.runtime.setup.checking import Runnable

Result = Returned | Failure


class Log(Protocol):
    """The part of a run's log that the guard writes to."""

    run: RunRecord

    def add(self, step: str, payload: events.Payload) -> object: ...

    def with_next_commit(self, change: Callable[[], object]) -> None: ...


class Held(NamedTuple):
    """A call that is not to be made now."""

    result: Result | None
    """What its step gets instead. None while the earlier call is under way."""


class RepeatGuard:
    """The ledger, as one run uses it."""

    def __init__(self, ledger: CallLedger, log: Log, runnable: Runnable, history: History) -> None:
        self._ledger, self._journal, self._store = ledger, ledger.journal, ledger.journal.ledger
        self._log, self._run, self._origin = log, log.run, origin_of(log.run)
        self._runnable = runnable
        self._histories: dict[str, History] = {}
        self._repeats = dict(history.repeats)
        """By step, the earlier call that its latest attempt met."""
        self._begun: set[str] = set()
        self._made: set[str] = set()
        self._retried: set[str] = set()
        """The steps being tried again after an attempt that may have acted."""
        self._held: set[tuple[str, str]] = set()
        """The steps that a restore has put in doubt, each with the reason given."""
        self._agents_calls: dict[str, Returned] = {}
        self._stand_ins = {
            CallId(met.run_id, met.step): (step, held)
            for step, met in self._repeats.items()
            if (held := history.last_call(step))
        }
        """By earlier call, the step and call of this run that it stands in for."""
        for address, each in history.effects.items():
            if isinstance(call := each.request, CallTool) and is_recorded(call):
                self._begun.add(address.step)
                if isinstance(each.result, Returned):
                    self._remember(address.step, call, each.result, each.was_called)
                elif isinstance(each.result, Failure) and each.result.code == RESTORED:
                    self._held.add((address.step, each.result.message))
            elif isinstance(doubt := each.request, SettleDoubt):
                if isinstance(each.result, Returned):
                    is_own = address.step not in self._repeats
                    self._remember(address.step, doubt.call, each.result, is_own)
                elif isinstance(each.result, Failure):
                    self._made.discard(address.step)

    @cached_property
    def _prints(self) -> RunFingerprints:
        return self._ledger.fingerprints(self._run, self._runnable.program)

    def is_a_repeat(self, outcome: Outcome) -> bool:
        """Tell whether a run that has ended well made no call, because all were repeats.

        A single run whose key gave it an earlier result has completed, since it asked for that.
        """
        if self._run.repeat_of is None or self._made:
            return False
        return self._origin.is_fed or is_unknown(outcome)

    def prepare(self, step: str, call: CallTool, tool: BoundTool) -> Fingerprints:
        """Work out a call's fingerprints. This may write, so it must not be in a transaction."""
        salts = self._ledger.salts.of_tool(self._runnable, call, tool)
        prints = self._prints.of(step, call, salts)
        if call.effect != "read":
            prints.recorded |= self._ledger.of_run(self._run)
        return prints

    def begin(
        self, step: str, call: CallTool, prints: Fingerprints, is_under_way: Callable[[str], bool]
    ) -> str | Held:
        """In a transaction: record the call and return its idempotency key, or hold it back."""
        store, me = self._store, self._id(step)
        if earlier := self._agents_calls.get(self._agents_call(step, call)):
            return Held(earlier)
        if step in self._begun and (own := store.unsettled(me)):
            store.mark(me, "calling")
            self._retried.add(step)
            return own.idempotency_key or ""
        if step in self._made:  # Its result was not valid, and it is safe to call again.
            return idempotency_key(me, call)
        if (known := self._repeats.get(step)) and not known.is_in_doubt:
            return Held(self._result_of(CallId(known.run_id, known.step), call))
        match = self._ledger.find(self._run, step, prints, is_taken=self._is_taken(step, call))
        if match is None:
            self._repeats.pop(step, None)
            store.add(me, self._origin, prints.recorded)
            store.begin(me, prints.recorded, key := idempotency_key(me, call))
            self._begun.add(step)
            return key
        entry = match.entry
        if match.is_conflict:
            return Held(_conflict(call, entry, call.key or self._run.key))
        if match.is_taken:
            return Held(_unclear(call, entry))
        if entry.state == "done":
            return Held(self._claim(step, call, prints, match))
        if not self._is_abandoned(entry, is_under_way):
            return Held(None)
        if call.effect != "once":  # Sent with the same idempotency key, it is the same call.
            store.take_over(entry.call, self._origin, me)
            self._begun.add(step)
            return self.begin(step, call, prints, is_under_way)
        self._note(step, call, entry.call, is_in_doubt=True)
        same = "key" if call.key else "arguments"
        problem = f"run {entry.call.run_id} called `{call.name}` with the same {same}"
        return Held(Failure("key_in_doubt", f"{problem}, and may have acted"))

    def held_by_restore(self, step: str, call: CallTool) -> Failure | None:
        """Return why a call must be put in doubt, unless a person has since said to make it."""
        held = self._ledger.may_have_holds and held_call(self._journal.holds, self._run, call)
        if not held or (step, held.message) in self._held:
            return None
        self._held.add((step, held.message))
        return held

    def end(self, step: str, call: CallTool, result: Result) -> None:
        """With the next commit, record what came of a call that was made."""
        if isinstance(result, Returned):
            self._settle(step, call, result, is_own=True)
        elif call.effect == "read" or (result.nothing_done and step not in self._retried):
            self._log.with_next_commit(partial(self._store.remove, self._id(step)))
        else:
            self.put_in_doubt(step)

    def put_in_doubt(self, step: str) -> None:
        self._log.with_next_commit(partial(self._store.mark, self._id(step), "in_doubt"))

    def resolve(self, step: str, call: CallTool, verdict: Result) -> None:
        """With the next commit, record what a person says became of a call in doubt."""
        store, me, later = self._store, self._id(step), self._log.with_next_commit
        met = self._repeats.get(step)
        earlier = CallId(met.run_id, met.step) if met else None
        if isinstance(verdict, Returned):
            if met and earlier and met.is_in_doubt:
                later(partial(store.claim, earlier, self._origin, me))
                later(partial(store.take_over, earlier, self._origin, me))
                self._note(step, call, earlier)
            self._settle(step, call, verdict, is_own=met is None)
        elif earlier is None:
            later(partial(store.remove, me, even_if_done=step in self._made))
            self._made.discard(step)
        elif verdict.nothing_done:  # Giving up on a repeat says nothing of the first call.
            later(partial(self._remove_if_abandoned, earlier))
            del self._repeats[step]

    def answer_for(
        self, step: str, question: AskPerson, prints: dict[str, Fingerprints]
    ) -> tuple[Result | None, str]:
        """In a transaction: answer an approval if all that it would allow has been done.

        Return the answer and the run that did it. Otherwise return None, and a note for the person
        on any call that will not be made. `prints` has those of the question's gated calls.
        """
        assert question.gates is not None
        calls, has_others = question.gates
        matches: dict[str, tuple[Fingerprints, Match]] = {}
        self._store.lock(set().union(*(each.all() for each in prints.values())))
        for path, each in prints.items():
            passed = [match.entry.call for _, match in matches.values()]
            match = self._ledger.find(self._run, path, each, passed)
            if match and match.entry.state == "done" and not match.is_conflict:
                matches[path] = each, match
        note = "".join(
            f" (Run {match.entry.call.run_id} has made this call to `{calls[path].name}`,"
            " so it will not be made again.)"
            for path, (_, match) in matches.items()
        )
        if len(matches) < len(calls):
            return None, note
        first = next(iter(matches.values()))[1].entry.call.run_id
        answer = self._earlier_approval(first, step, question, needs_same_input=has_others)
        if answer is None and has_others:
            return None, note
        for path, (each, match) in matches.items():
            self._claim(path, calls[path], each, match)
        return answer or Failure(REPEAT, "what it would allow has been done"), first

    def _earlier_approval(
        self, run_id: str, step: str, question: AskPerson, *, needs_same_input: bool
    ) -> Returned | None:
        run = self._journal.runs.get(run_id)
        if run is None or not (outcome := self._history_of(run_id).outcome(step)):
            return None
        if question.assignment and needs_same_input:  # The yes would allow calls not yet made.
            then = self._history_of(run_id).effects.get(Address(step, 0))
            if getattr(then and then.request, "assignment", None) != question.assignment:
                return None
        is_yes = isinstance(outcome.value, dict) and outcome.value.get("approved") is True
        is_same = (run.input, run.program) == (self._run.input, self._run.program)
        if not is_yes or (needs_same_input and not is_same):
            return None
        is_valid = not (question.checks or Validator(question.schema).violations(outcome.value))
        return Returned(outcome.value) if is_valid else None

    def _is_taken(self, step: str, call: CallTool) -> Callable[[Entry], bool] | None:
        """For an item's call, return a test of whether another item was taken for an entry."""
        if not (self._stand_ins and (values := self._prints.item_values(step, call))):
            return None

        def is_taken(entry: Entry) -> bool:
            other = self._stand_ins.get(entry.call)
            return other is not None and self._prints.item_values(*other) != values

        return is_taken

    def _id(self, step: str) -> CallId:
        return CallId(self._run.run_id, step)

    def _claim(self, step: str, call: CallTool, prints: Fingerprints, match: Match) -> Result:
        earlier = match.entry.call
        result = self._result_of(earlier, call)
        if call.effect == "read":
            return result
        self._store.claim(earlier, self._origin, self._id(step))
        if match.is_unkeyed:  # It now belongs to this key, so that the next key makes a new call.
            self._store.rekey(earlier, prints.unkeyed, prints.recorded)
            if call.key is not None and isinstance(result, Returned):
                self._store.keep_result(earlier, result.value)
        self._note(step, call, earlier)
        if isinstance(result, Returned):
            self._remember(step, call, result, is_own=False)
        return result

    def _note(self, step: str, call: CallTool, of: CallId, *, is_in_doubt: bool = False) -> None:
        self._repeats[step] = events.CallRepeated(call.name, *of, is_in_doubt)
        self._stand_ins[of] = step, call
        self._log.add(step, self._repeats[step])
        if not is_in_doubt and of.run_id != self._run.run_id:
            self._run.repeat_of = self._run.repeat_of or of.run_id

    def _settle(self, step: str, call: CallTool, result: Returned, *, is_own: bool) -> None:
        store, me = self._store, self._id(step)
        self._log.with_next_commit(partial(store.mark, me, "done"))
        if call.key is not None:
            self._log.with_next_commit(partial(store.keep_result, me, result.value))
        self._remember(step, call, result, is_own)

    def _remember(self, step: str, call: CallTool, result: Returned, is_own: bool) -> None:
        if is_own and call.effect != "read":
            self._made.add(step)
        if name := self._agents_call(step, call):
            self._agents_calls[name] = result

    def _agents_call(self, step: str, call: CallTool) -> str:
        """Name a call of an agent's model, which makes each change once however it spells it."""
        if "/" not in step or call.agent or (agent := self._prints.trace(step).agent) is None:
            return ""
        task = next(each for each in enclosing(step) if without_items(each) == agent)
        return canonical([task, call.name, self._prints.arguments(call)])

    def _result_of(self, earlier: CallId, call: CallTool) -> Result:
        if kept := self._store.kept_result(earlier):
            return Returned(*kept)
        if (result := self._history_of(earlier.run_id).result_of_call(earlier.step)) is None:
            self._histories.clear()  # That run may have gone on since it was read.
            result = self._history_of(earlier.run_id).result_of_call(earlier.step)
        problem = f"run {earlier.run_id} made this call to `{call.name}`, and has been pruned"
        return result or Failure(REPEAT, problem, nothing_done=True)

    def _history_of(self, run_id: str) -> History:
        if run_id not in self._histories:
            self._histories = {run_id: History(self._journal.runs.events(run_id))}
        return self._histories[run_id]

    def _is_abandoned(self, entry: Entry, is_under_way: Callable[[str], bool]) -> bool:
        """Tell whether a call has no result, and nobody is waiting for one."""
        if entry.state == "in_doubt":
            return True
        if entry.call.run_id == self._run.run_id:
            return not is_under_way(entry.call.step)
        # Asked again, since its run may have settled it and ended just now.
        is_owned = self._journal.runs.is_owned(entry.call.run_id)
        return not is_owned and self._store.unsettled(entry.call) is not None

    def _remove_if_abandoned(self, call: CallId) -> None:
        if (entry := self._store.unsettled(call)) and self._is_abandoned(entry, lambda _: True):
            self._store.remove(call)


def is_recorded(call: CallTool) -> bool:
    """Tell whether a call goes in the ledger: it changes something, or has a key."""
    return call.effect != "read" or call.key is not None


def _unclear(call: CallTool, entry: Entry) -> Failure:
    problem = (
        f"run {entry.call.run_id} read another list from this row, so it is unclear which calls to"
        f" `{call.name}` have been made. Compare the two runs"
    )
    return Failure(UNCLEAR_REPEAT, problem, nothing_done=True)


def _conflict(call: CallTool, entry: Entry, key: str | None) -> Failure:
    problem = (
        f"run {entry.call.run_id} called `{call.name}` under the key `{key}` with other arguments."
        " Give this call a key of its own, or put the arguments back"
    )
    return Failure(KEY_CONFLICT, problem, nothing_done=True)
