"""Each claim is proved, refuted by a run that breaks it, or left unknown with the reason."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import starmap

from lattice.lir import nodes
from lattice.lir.diagnostics import Diagnostic
from lattice.lir.expressions import terms
from lattice.lir.schema import Schema, summarise
from lattice.lir.values import path_text
from lattice.verify import explanations, fixes
from lattice.verify.counterexamples import WIDTHS, Counterexample, CounterexampleSearch, Finder
from lattice.verify.execution import uses_approval, wrote
from lattice.verify.logic import Undecided
from lattice.verify.runs import Claim, SymbolicScope
from lattice.verify.schemas import parts_of, surely_fits
from lattice.verify.smt import NoSolver
from lattice.verify.values import Value

MAX_SEARCHES = 12
"""A search looks at the whole workflow, so past these a finding comes with no counterexample."""

_SEARCH_PUT_OFF = "the search for a run waits until the errors above are fixed"
_SEARCH_NEEDS_SOLVER = "showing a run that breaks it needs Lattice's `solver` extra"
_NO_RUN_FOUND = (
    "no run that breaks it was found either. It may rest on text that is computed, "
    f"or on a list or a loop longer than {WIDTHS[-1]}"
)


@dataclass(frozen=True, slots=True)
class UnprovedClaim:
    """A claim that is not proved, with a counterexample or the reason why there is none."""

    claim: Claim
    found: Counterexample | None = None
    reason: str = ""
    is_excused: bool = False
    """Arguments that no schema settles, but that nothing shows to be wrong."""
    fix: str = ""
    """Set where the workflow may be right, and it is the check that lacks something."""

    @property
    def why_unknown(self) -> tuple[str, ...]:
        """Return the line that explains why the verdict is unknown, if there is a reason."""
        return (f"unknown: this could not be ruled out, and {self.reason}",) if self.reason else ()


class ClaimChecker:
    """Tries to prove each claim, and searches for a counterexample to one that it cannot."""

    def __init__(self, root: SymbolicScope) -> None:
        self._prover = root.runs.prover
        self._search = CounterexampleSearch(root.runs.program)
        self._searches = 0

    def find_unproved(
        self, claims: list[Claim], claims_in: Finder | None = None
    ) -> UnprovedClaim | None:
        """Return None if a claim is proved in all its items or rounds, or else why it is not."""
        first, possible = claims[0], self._prover.possible

        def copies(root: SymbolicScope) -> list[Claim]:
            return [each for each in root.claims if each.key == first.key]

        try:
            if not any(possible(each.context, each.broken) for each in claims):
                return None
            plain = ((each.context, each.plainly_broken or each.broken) for each in claims)
            if not any(starmap(possible, plain)):
                return UnprovedClaim(first, is_excused=True)
            return self._search_for_run(first, claims_in or copies)
        except Undecided as reason:
            return UnprovedClaim(first, reason=str(reason), fix=reason.fix)
        except RecursionError:
            return UnprovedClaim(
                first, reason="its values pass through too many steps to be followed"
            )

    def _search_for_run(self, claim: Claim, claims_in: Finder) -> UnprovedClaim:
        """Search for a run that breaks a claim which could not be proved."""
        if self._searches >= MAX_SEARCHES:
            return UnprovedClaim(claim, reason=_SEARCH_PUT_OFF)
        self._searches += 1
        try:
            found = self._search.find(claims_in)
        except NoSolver as missing:
            return UnprovedClaim(claim, reason=f"{_SEARCH_NEEDS_SOLVER} ({missing.fix})")
        return (
            UnprovedClaim(found.claim, found)
            if found
            else UnprovedClaim(claim, reason=_NO_RUN_FOUND)
        )


def finding(unproved: UnprovedClaim) -> Diagnostic:
    diagnostic = _DIAGNOSTICS[unproved.claim.kind](unproved)
    visit = unproved.claim.visit
    at = diagnostic.at or (visit.node.at if visit else unproved.claim.scope.graph.output.at)
    diagnostic = replace(diagnostic, node=unproved.claim.path or None, at=at)
    if unproved.found:
        story = explanations.explain(unproved.found, *diagnostic.story)
        run = unproved.found.to_json() | {"path": explanations.path(unproved.found)}
        return replace(diagnostic, story=story, counterexample=run, verdict="refuted")
    story = (*diagnostic.story, *unproved.why_unknown)
    return replace(diagnostic, story=story, fix=unproved.fix or diagnostic.fix, verdict="unknown")


def _policy(unproved: UnprovedClaim) -> Diagnostic:
    claim, found, guard = unproved.claim, unproved.found, unproved.claim.subject
    assert isinstance(guard, nodes.Guard) and claim.visit is not None
    rule, verdict = guard.require.text, "can be broken" if found else "could not be proved"
    told = f"but the policy requires `{rule}`"
    story = (explanations.call_line(found, claim.visit), told) if found else ()
    details: dict[str, object] = {"policy": guard.policy}
    if "approved(" in rule and (unseen := fixes.unseen_argument(claim.visit, found)):
        human, unknown = unseen
        message = (
            f"policy `{guard.policy}` {verdict}: the request at `{human}` must show the call that "
            f"it permits, but `{claim.path}` passes `{unknown}`, which is not known by then"
        )
        fix = f"settle `{unknown}` before `{human}` asks, or leave it out of the arguments"
        return Diagnostic("error", "unseen_arguments", message, fix, story=story, details=details)
    message = f"policy `{guard.policy}` {verdict} at `{claim.path}`"
    fix = fixes.policy_fix(claim.visit, rule, found)
    details["fix_needs_edge"] = not unproved.fix and fixes.needs_edge(claim.visit, rule, found)
    return Diagnostic("error", "policy", message, fix, story=story, details=details)


def _unset(unproved: UnprovedClaim) -> Diagnostic:
    claim, found, slot = unproved.claim, unproved.found, unproved.claim.subject
    assert isinstance(slot, terms.Slot)
    reader = f"`{claim.path}`" if claim.visit else "the output"
    writers = " or ".join(f"`{name}`" for name in slot.writers[:5])
    fix = f"give it a default, as in `{slot.name} ?? null`, or test `exists({slot.name})` first"
    fix += f", or let {reader} run only after {writers}" if claim.visit else ""
    story = (
        [f"{reader} reads `{slot.name}`, which is set only if {writers} ends ok"] if found else []
    )
    story += _uncovered(found) if found else []
    message = f"`{slot.name}` may be unset when {reader} reads it"
    return Diagnostic("error", "unset", message, fix, at=slot.at, story=tuple(story))


def _uncovered(found: Counterexample) -> list[str]:
    """Describe the branchings at which this run takes no edge at all."""
    lines, scope = [], found.claim.scope
    for name, visit in scope.visits.items():
        targets = scope.graph.outgoing[name]
        is_taken = any(found.witness.of(scope.visits[target].taken[name]) for target in targets)
        if len(targets) > 1 and found.witness.of(wrote(visit)) and not is_taken:
            more = "a `case` or a `default`" if visit.node.op == "SWITCH" else "an edge"
            lines.append(f"no branch after `{name}` covers this run: it may need {more}")
    return lines[:2]


def _arguments(unproved: UnprovedClaim) -> Diagnostic:
    visit, found = unproved.claim.visit, unproved.found
    assert visit and isinstance(visit.node, nodes.Calling | nodes.Call)
    node = visit.node
    name, program = node.callee, visit.scope.runs.program
    fix = "state the same limits where the value comes from: in its schema, `checks` or a `when`"
    if found is None:
        cause = "no earlier schema settles its type, its pattern, its format or its other fields"
        story = [cause] if unproved.is_excused else []
        story += ["it is validated before each call, and the node fails if it does not fit"]
        path = _unproved_part(unproved.claim, visit.args, unproved.claim.schema).removeprefix(".")
        what = f"the argument `{path}`" if path else "the set of arguments"
        message = f"{what} at `{visit.path}` could not be proved to fit `{name}`"
        return Diagnostic("warning", "arguments", message, fix, story=tuple(story))
    if isinstance(node, nodes.Call):
        validator = node.input_validator
    else:
        validator = program.signature_of(node).validator
    violations = validator.violations(found.witness.json(visit.args))
    field = (
        f"`{path_text(violations[0].path)}`" if violations and violations[0].path else "arguments"
    )
    message = f"`{visit.path}` can pass {field} that `{name}` does not accept"
    told = (explanations.call_line(found, visit), f"but {summarise(violations)}")
    at = node.args.at if isinstance(node, nodes.ToolCall) else None
    return Diagnostic("error", "arguments", message, fix, at=at, story=told)


def _unproved_part(claim: Claim, value: Value, schema: Schema | bool) -> str:
    """Return the path to the first part of the value that is not proved to fit."""
    with suppress(Undecided):
        for step, (present, part), inner in (
            parts_of(value, schema) if isinstance(schema, dict) else ()
        ):
            if claim.scope.runs.prover.possible(claim.context, present & ~surely_fits(part, inner)):
                return step + _unproved_part(claim, part, inner)
    return ""


def _race(unproved: UnprovedClaim) -> Diagnostic:
    claim, found = unproved.claim, unproved.found
    rival = next(each for each in claim.rivals if not found or found.witness.of(wrote(each))).path
    return Diagnostic(
        "error",
        "race",
        f"`{rival}` and `{claim.path}` may both write `{claim.subject}`, in either order",
        "order them with `after`, make their conditions exclusive, "
        "or give each its own variable and MERGE the two",
        story=(f"`{rival}` and `{claim.path}` both end ok",) if found else (),
    )


def _shared_approval(unproved: UnprovedClaim) -> Diagnostic:
    claim, found = unproved.claim, unproved.found
    rival = next(
        each for each in claim.rivals if not found or found.witness.of(uses_approval(each))
    ).path
    return Diagnostic(
        "error",
        "shared_approval",
        f"`{rival}` and `{claim.path}` could share the one approval given at `{claim.subject}`",
        "give each call its own HUMAN node, or make their conditions exclusive",
        story=(f"`{rival}` and `{claim.path}` both make calls that need it",) if found else (),
    )


_DIAGNOSTICS: dict[str, Callable[[UnprovedClaim], Diagnostic]] = {
    "policy": _policy,
    "unset": _unset,
    "arguments": _arguments,
    "race": _race,
    "shared_approval": _shared_approval,
}
