"""The budget and policies that a caller puts on every plan, beside those of lattice.toml."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Self, TypeAlias

from pydantic import ValidationError

from lattice.lir.diagnostics import Diagnostic
from lattice.lir.errors import UsageError, suggest
from lattice.lir.program import Policy
from lattice.lir.values import preview
from lattice.planning.plan import Plan
from lattice.planning.steps import Budget

Test: TypeAlias = Callable[[Plan], bool | str]
"""True for a plan that it allows. Otherwise false, or the reason."""
AnyPolicy: TypeAlias = Mapping[str, str] | Test


@dataclass(frozen=True)
class Rules:
    """A caller's policies and budget."""

    budget: Budget = field(default_factory=Budget)
    policies: tuple[Policy, ...] = ()
    tests: tuple[Test, ...] = ()

    @classmethod
    def of(
        cls, policies: Iterable[AnyPolicy] | AnyPolicy, budget: Mapping[str, float | None] | None
    ) -> Self:
        if not isinstance(budget, Mapping | None):
            raise UsageError("a budget names its unit", fix='write {"usd": 0.5} or {"tokens": 900}')
        given = [policies] if callable(policies) or isinstance(policies, Mapping) else [*policies]
        if any(map(inspect.iscoroutinefunction, given)):
            raise UsageError("a policy cannot be `async`", fix="make it a plain function")
        return cls(
            Budget.model_validate(dict(budget or {})),
            tuple(_policy(each) for each in given if not callable(each)),
            tuple(each for each in given if callable(each)),
        )

    def applied_to(self, plan: Plan) -> Plan:
        """Return the plan with these rules written into it, so that its workflow carries them."""
        if not isinstance(plan, Plan):
            problem = f"a Plan is wanted, not a {type(plan).__name__}"
            raise UsageError(problem, fix="build one with Plan(steps=…), or read it with Plan.load")
        steps = {step.id for step in plan.steps}
        added = [
            each
            for each in self.policies
            if each not in plan.policies and (each.at is None or each.at.split("/")[0] in steps)
        ]
        return plan.replace(
            budget=_lower(plan.budget, self.budget), policies=(*plan.policies, *added)
        )

    def objections(self, plan: Plan) -> Iterator[Diagnostic]:
        steps = [step.id for step in plan.steps]
        for each in self.policies:
            if each.at and (step := each.at.split("/")[0]) not in steps:
                message = f"policy `{each.name}` binds nothing: the plan has no step `{step}`"
                yield Diagnostic("warning", "idle_policy", message, suggest(step, steps))
        for test in self.tests:
            if (verdict := test(plan)) is not True:
                reason = verdict if isinstance(verdict, str) else f"it returned {verdict!r}"
                name = getattr(test, "__name__", type(test).__name__)
                yield Diagnostic("error", "policy", f"policy `{name}` refuses this plan: {reason}")


def _lower(one: Budget, other: Budget) -> Budget:
    pairs = {name: (limit, getattr(other, name)) for name, limit in one}
    given = {name: [each for each in pair if each is not None] for name, pair in pairs.items()}
    return Budget(**{name: min(limits, default=None) for name, limits in given.items()})


def _policy(written: object) -> Policy:
    try:
        return Policy.model_validate(written)
    except ValidationError:
        raise UsageError(
            f"{preview(written)} is not a policy",
            fix="give `name`, `require`, and `tool` or `at`; or a function of the plan",
        ) from None
