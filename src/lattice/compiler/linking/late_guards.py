"""The guards that a program which is already running lacks under today's policies."""

from collections.abc import Collection
from typing import NamedTuple, TypeAlias

from lattice.compiler.linking.called import forbids_repeat
from lattice.compiler.linking.policies import resolve
from lattice.compiler.lowering.guards import report_idle_policies
from lattice.compiler.precompiled.loader import with_policies
from lattice.compiler.typechecking.scopes import Compilation
from lattice.lir.errors import ConfigError
from lattice.lir.expressions import Expression
from lattice.lir.nodes import Guard, Human
from lattice.lir.program import Catalogue, Program
from lattice.verify.approvals import refused_by


class Late(NamedTuple):
    """What one node must now pass."""

    guards: list[Guard]
    single_use: str | None
    """A new policy that forbids a second call of its tool. Its guard trusts that every other call
    was guarded too, which is not so of those made before the policy was added."""
    approvers: list[Human]
    """The nodes whose approval the guards count as a group's. Their questions were not held to that
    group, so who answered them must be looked up."""

    def guards_without(self, humans: Collection[str]) -> list[Guard]:
        """Return the guards as they would be if these nodes' approvals had not been given."""

        def without(rule: Expression) -> Expression:
            return Expression(text=rule.text, term=refused_by(humans, rule.term))

        if not humans:
            return self.guards
        return [each.model_copy(update={"require": without(each.require)}) for each in self.guards]


LateGuards: TypeAlias = dict[str, Late]
"""By the path of the node that they bind."""


def late_guards(program: Program, catalogue: Catalogue) -> LateGuards:
    """Link the configuration's policies into a stored program, and return the guards that are new.

    So is one with `called` that the program holds in a form which missed concurrent calls.
    """
    compilation = Compilation(catalogue, lambda *_: iter(()))
    report_idle_policies(compilation)
    findings = compilation.findings
    linked = written = with_policies(program, compilation)
    if not findings.failed:
        linked, found = resolve(written, catalogue, is_running=True)
        findings.extend(found)
    for error in (each for each in findings.in_order() if each.severity == "error"):
        where = error.at.file if error.at else ""
        raise ConfigError(error.message, where=where, fix=error.fix, code="bad_policy")
    late: LateGuards = {}
    old, unresolved, resolved = (dict(each.graph.walk()) for each in (program, written, linked))
    counted = {p: n for p, n in resolved.items() if isinstance(n, Human) and n.counted_as}
    for path, now in resolved.items():
        then = old[path]
        held = list(map(_identity, then.guards))
        if new := [each for each in now.guards if _identity(each) not in held]:
            single = (each.policy for each in unresolved[path].guards if forbids_repeat(each, now))
            scope = path.removesuffix(now.id)
            approvers = [
                each
                for place, each in counted.items()
                if place == scope + each.id and any(p.node == now.id for p in each.permits)
            ]
            late[path] = Late(new, next(single, None), approvers)
    return late


def _identity(guard: Guard) -> object:
    text = guard.require.text
    return guard.policy, guard.require.model_dump() if "called" in text else text
