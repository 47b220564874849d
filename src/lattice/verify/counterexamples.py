"""Searches for a run that breaks a claim, and records it so that it can be reproduced.

Guarantee: its values are computed with the real functions and pass the real validator.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TypeAlias

from lattice.lir import nodes
from lattice.lir.expressions.functions import text_of
from lattice.lir.program import Program
from lattice.lir.values import Json
from lattice.verify.execution import execute
from lattice.verify.logic import Formula, Variable, all_of, any_of
from lattice.verify.prover import Prover
from lattice.verify.query import SatQuery
from lattice.verify.runs import Claim, SymbolicRuns, SymbolicScope, Visit
from lattice.verify.values import Memo
from lattice.verify.witness import Witness, find_witness

Finder: TypeAlias = Callable[[SymbolicScope], list[Claim]]

WIDTHS = (2, 6)
"""Lists and long loops are tried at each of these lengths."""


@dataclass(frozen=True, slots=True)
class Counterexample:
    """A concrete run that breaks a claim: the input, and each answer from outside."""

    claim: Claim
    witness: Witness
    root: SymbolicScope
    is_alone: bool
    """Nothing else fails in this run. If something does, it may end the run first."""

    @property
    def input(self) -> Json:
        return self.witness.json(self.root.bound)

    def step(self, visit: Visit) -> str:
        """Return the path that the journal gives this visit, such as `lines[1]/check`."""
        return f"{self.place(visit.scope)}/{visit.node.id}".removeprefix("/")

    def place(self, scope: SymbolicScope) -> str:
        if scope.owner is None or scope.index is None:
            return ""
        index = "" if isinstance(scope.owner.node, nodes.Call) else self.witness.of(scope.index)
        return f"{self.step(scope.owner)}[{index}]"

    def reached(self, scope: SymbolicScope | None = None) -> Iterator[Visit]:
        for visit in (scope or self.root).visits.values():
            if self.witness.of(visit.context) is not False:
                yield visit
                for body in visit.bodies:
                    yield from self.reached(body)

    def answer(self, visit: Visit) -> dict[str, Json]:
        """Say what a model, tool or person must do here: give a value, or fail."""
        if visit.answered is None or not self.witness.of(visit.answered):
            return {"op": visit.node.op, "fails": True}
        answer = {"op": visit.node.op, "value": self.witness.json(visit.value)}
        if visit.confidence is not None:
            answer["confidence"] = float(self.witness.of(visit.confidence))
        return answer

    def to_json(self) -> dict[str, Json]:
        visit = self.claim.visit
        asked = (each for each in self.reached() if each.answered is not None)
        return {
            "input": self.input,
            "answers": {self.step(each): self.answer(each) for each in asked},
            "step": self.step(visit) if visit else self.place(self.claim.scope),
            "another_step_fails": not self.is_alone,
        }

    def is_valid(self) -> bool:
        """Check the values with the real validator, since formulas omit some of JSON Schema."""
        answers = (
            (each.node.validator, self.answer(each))
            for each in self.reached()
            if each.answered is not None
        )
        return not self.root.runs.program.validator.violations(self.input) and not any(
            "value" in answer and validator.violations(answer["value"])
            for validator, answer in answers
        )


class CounterexampleSearch:
    """A bounded search, over runs with ever longer lists and loops."""

    def __init__(self, program: Program) -> None:
        self._prover = prover = Prover()
        self._roots = Memo(lambda width: execute(SymbolicRuns(program, width, prover)))

    def find(self, claims_in: Finder) -> Counterexample | None:
        """Return a run that breaks a claim, if any. Raises `Undecided` if the solver gives up."""
        for width in WIDTHS:
            root = self._roots[width]
            claims = claims_in(root)
            breaks = [each.context & (each.plainly_broken or each.broken) for each in claims]
            alone = [
                holds & _no_other_failure(each) for each, holds in zip(claims, breaks, strict=True)
            ]
            for goals in (alone, breaks)[: 1 + (alone != breaks)]:
                if witness := find_witness(any_of(goals), self._prover):
                    place = next(n for n, goal in enumerate(goals) if witness.of(goal))
                    found = Counterexample(
                        claims[place], witness, root, bool(witness.of(alone[place]))
                    )
                    found = _with_quotes(found, goals[place])
                    if found.is_valid():
                        return found
        return None


def _no_other_failure(claim: Claim) -> Formula:
    """Build the condition that no node which runs beside the claim's node fails."""
    calm, scope, visit = list[Formula](), claim.scope, claim.visit
    while True:
        precedes, name = scope.runs.ancestry(scope.graph).precedes, visit.node.id if visit else ""
        others = (each for each in scope.visits.values() if each is not visit)
        calm += [each.ended for each in others if not precedes(name, each.node.id)]
        if (visit := scope.owner) is None:
            return all_of(calm)
        if isinstance(visit.node, nodes.Map):
            siblings = (each for each in visit.bodies if each is not scope)
            calm += [each.context.implies(each.success) for each in siblings]
        scope = visit.scope


def _with_quotes(found: Counterexample, goal: Formula) -> Counterexample:
    """Write the values that a model is to quote into the text that it reads."""
    for visit in list(found.reached()):
        if not (isinstance(visit.node, nodes.Extract) and visit.node.quote):
            continue
        pieces = SatQuery().add(visit.args.scalar("string")).variables
        text = next((each for each in pieces if each.sort == "string" and each.example), None)
        if isinstance(text, Variable):
            quotes = _leaves(found.answer(visit).get("value"))
            written = " ; ".join(dict.fromkeys((found.witness.of(text) or "", *quotes)))
            witness = found.witness.changed({text: written})
            if text.admits(written) and witness.of(goal):
                found = replace(found, witness=witness)
    return found


def _leaves(value: Json) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    elif value is not None and not isinstance(value, bool):
        yield text_of(value)
