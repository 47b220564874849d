"""TOOL_CALL and AGENT: when a call may be repeated, and when a person must say what happened."""

from lattice.contracts.effects import REPEAT, RESTORED, CallTool, Failure, Returned, SettleDoubt
from lattice.contracts.events import AgentStarted
from lattice.contracts.outcomes import Outcome
from lattice.interpreter.human_op import detached
from lattice.interpreter.memory_scopes import escaped_scope
from lattice.interpreter.scope import UNKNOWN
from lattice.interpreter.step import Step, Work, pause_after
from lattice.lir.expressions.functions import mismatch, text_of
from lattice.lir.nodes import AgentCall, Calling
from lattice.lir.program import Signature
from lattice.lir.schema import Violation, details_of, summarise, types_of
from lattice.lir.values import Json

NOT_SET_UP = "not_set_up"
KEY_CONFLICT = "key_conflict"
UNCLEAR_REPEAT = "unclear_repeat"

_NOT_WORTH_A_RETRY = frozenset(
    {"invalid_arguments", "effects_not_allowed", "rejected", "crashed"}
    | {"policy", "needs_approval", KEY_CONFLICT, UNCLEAR_REPEAT}
)


def prepare_call(node: Calling, step: Step) -> CallTool:
    signature = step.program.signature_of(node)
    if isinstance(node, AgentCall):
        task = {"task": text_of(step.evaluate(node.task))}
        return CallTool(node.agent, task, signature.effect, timeout=node.timeout, agent=True)
    args = step.evaluate(node.args)
    if not isinstance(args, dict):
        raise mismatch("an object of arguments", args)
    if None in args.values():
        args = {name: each for name, each in args.items() if not _left_out(name, each, signature)}
    if (scope := escaped_scope(node, step)) is not None:
        args = args | {"scope": scope}
    key = None if node.key is None else key_text(step.evaluate(node.key))
    return CallTool(node.tool, args, signature.effect, key, node.timeout)


def key_text(value: Json) -> str:
    """Convert a key to text, refusing an empty one, which unrelated calls would share."""
    if value is None or value == "":
        raise mismatch("a key that identifies something", value)
    return text_of(value)


def _left_out(name: str, value: Json, signature: Signature) -> bool:
    return (
        value is None
        and name not in signature.arguments.get("required", ())
        and "null" not in types_of(signature.arguments.get("properties", {}).get(name, True))
    )


def call_tool(node: Calling, step: Step, call: CallTool) -> Work[Outcome]:
    if violations := step.program.signature_of(node).validator.violations(call.args):
        problem = f"the arguments do not fit `{call.name}`: {summarise(violations)}"
        return Outcome.failed("invalid_arguments", problem)
    if call.agent:
        step.note(AgentStarted(call.name))
    attempts = 0
    while True:
        answer: Returned | Failure = yield call
        if isinstance(answer, Failure) and answer.code == NOT_SET_UP:
            continue  # That stopped the run, which has since been resumed.
        if isinstance(answer, Failure) and answer.code == REPEAT:
            return UNKNOWN
        attempts += 1
        candidate = details = None
        if isinstance(answer, Returned):
            candidate = answer.value
            if not (problems := _problems_with(candidate, node, step)):
                return Outcome.ok(candidate)
            problem, details = summarise(problems), details_of(problems)
            answer = Failure("invalid_result", f"`{call.name}` gave a bad result: {problem}")
        if (call.effect == "once" and not answer.nothing_done) or answer.code == RESTORED:
            checks = detached(node.checks, step.scope)
            verdict = yield SettleDoubt(call, answer.message, node.result, checks)
            if isinstance(verdict, Returned):
                return Outcome.ok(verdict.value)
            if not verdict.nothing_done:
                return Outcome.failed(answer.code, answer.message, candidate, details)
            attempts = 0  # A retry that a person asked for starts afresh.
        elif attempts < node.retry.attempts and answer.code not in _NOT_WORTH_A_RETRY:
            yield pause_after(attempts, node.retry, answer)
        else:
            tries = f" (after {attempts} attempts)" if attempts > 1 else ""
            return Outcome.failed(answer.code, answer.message + tries, candidate, details)


def _problems_with(result: Json, node: Calling, step: Step) -> list[Violation]:
    violations = node.validator.violations(result)
    if violations or not node.checks:
        return violations
    return [problem for _, problem in step.broken_checks(node.checks, result)]
