"""Lowers policies to guards: each `require` is resolved and typed at every node that it binds.

`approved()`, `generated()` and `called()` are left in the terms for `policies` to rewrite.
"""

import re
from dataclasses import replace

from lattice.compiler.parsing.findings import Findings
from lattice.compiler.parsing.syntax import Fields, GraphAst
from lattice.compiler.parsing.tree import Tree
from lattice.compiler.typechecking import reads, types
from lattice.compiler.typechecking.checker import Checker
from lattice.compiler.typechecking.scopes import Compilation, Site, Unit, WrittenPolicy
from lattice.compiler.typechecking.values import lower_condition
from lattice.lir.diagnostics import Location
from lattice.lir.errors import suggest
from lattice.lir.expressions import terms
from lattice.lir.expressions.parser import ParseError, parse
from lattice.lir.nodes import Guard
from lattice.lir.program import Policy
from lattice.lir.schema import once_filled

_TOOL_OR_NODE = "give `tool` to bind every call of a tool, or `at` to bind one node"


def read_rules(workflow: Fields, findings: Findings) -> list[WrittenPolicy]:
    rules: dict[str, WrittenPolicy] = {}
    for policy in workflow.forms.get("policies", ()):
        given, name = policy.given, policy.data("name", "")
        if ("tool" in policy) == ("at" in policy):
            message = "a policy needs one of `tool` and `at`"
            findings.error("bad_policy", message, policy.at, _TOOL_OR_NODE)
        elif name and name in rules:
            message = f"two policies are named `{name}`"
            findings.error("bad_policy", message, given["name"].at, "rename one")
        elif "require" in given:
            rules[name] = WrittenPolicy(name, given["require"], given.get("tool"), given.get("at"))
    return list(rules.values())


def report_idle_rules(unit: Unit, graph: GraphAst) -> None:
    """Report a workflow's policies that bind no node, which are most likely misspelt."""
    findings, tools = unit.compilation.findings, unit.compilation.catalogue.tools
    for rule in unit.rules:
        if rule.binds:
            continue
        if rule.at:
            name, paths = rule.at.value, _paths(graph)
            inside = [path for path in paths if path.endswith(f"/{name}")]
            fix = f"write `{inside[0]}`" if inside else suggest(name, paths)
            findings.error("unknown_node", f"there is no node `{name}`", rule.at.at, fix)
        elif rule.tool and rule.tool.value not in tools:
            name = rule.tool.value
            findings.error(
                "unknown_tool", f"there is no tool `{name}`", rule.tool.at, suggest(name, tools)
            )
        elif rule.tool and not findings.failed:
            message = f"no node calls `{rule.tool.value}`, so policy `{rule.name}` binds nothing"
            findings.warning(
                "idle_policy",
                message,
                rule.tool.at,
                "remove it, or name another tool",
                policy=rule.name,
            )


def report_idle_policies(compilation: Compilation) -> None:
    """Report configured policies that bind nothing. An unknown tool is only a warning, since Python
    may pass it to another runtime.
    """
    tools = compilation.catalogue.tools
    for policy in compilation.catalogue.policies:
        about = f"policy `{policy.name}` in the configuration"
        if (policy.tool is None) == (policy.at is None):
            message = f"{about} needs one of `tool` and `at`"
            compilation.findings.error("bad_policy", message, None, _TOOL_OR_NODE)
        elif (
            policy.tool is not None
            and policy.tool.partition(".")[0] not in compilation.catalogue.servers
            and policy.tool not in tools
        ):
            message = f"{about} binds nothing: there is no tool `{policy.tool}`"
            compilation.findings.warning(
                "idle_policy", message, None, suggest(policy.tool, tools), policy=policy.name
            )


def _paths(graph: GraphAst) -> list[str]:
    bodies = ((name, node.body) for name, node in graph.nodes.items() if node.body)
    return [*graph.nodes, *(f"{name}/{path}" for name, body in bodies for path in _paths(body))]


def guards_at(site: Site, tool: str | None) -> list[Guard]:
    """Lower a node's guards: the configuration's, then its own workflow's, then each caller's."""
    path = f"{site.scope.prefix}{site.node}"
    guards = configured_guards(site, path, tool)
    place: Site | None = site
    while place:
        *_, (up, top) = place.outward()
        for rule in place.scope.unit.rules:
            names_it = rule.at and top.scope.prefix + rule.at.value == path
            if names_it or (rule.tool and rule.tool.value == tool):
                rule.binds = True
                guards.append(_guard(rule.name, rule.require, place, tool))
        caller = top.scope.unit.caller
        place = caller and replace(caller, depth=up + 1)
    return guards


def configured_guards(site: Site, path: str, tool: str | None) -> list[Guard]:
    """Lower the configuration's policies. `at` binds at any depth, so a CALL escapes none."""
    return [
        _guard(policy.name, tree, site, tool)
        for policy in site.compilation.catalogue.policies
        if ((tool and policy.tool == tool) or (policy.at and f"/{path}".endswith(f"/{policy.at}")))
        and (tree := _configured(policy, site.findings))
    ]


def renewed(guard: Guard, site: Site, tool: str | None) -> Guard:
    """Lower a compiled guard again from its text, if that asks about the run but reads no state.

    Whoever compiled it may have known of other sources of facts, or of fewer concurrent calls.
    """
    text = guard.require.text
    if not re.search(r"\b(called|generated)\s*\(", text) or _state_read_by(text):
        return guard
    return _guard(guard.policy, Tree(text, _location(guard.policy, text)), site, tool)


def _location(name: str, require: str) -> Location:
    return Location(f"policy `{name}`", 1, 1, len(require), require)


def _state_read_by(require: str) -> list[str]:
    try:
        names = {each.name for each in terms.walk(parse(require)) if isinstance(each, terms.Local)}
    except ParseError:
        return []
    return sorted(names & set(reads.STATE))


def _configured(policy: Policy, findings: Findings) -> Tree | None:
    """Check a configured policy. It binds every workflow, so it may read only the call."""
    at = _location(policy.name, policy.require)
    if beyond := _state_read_by(policy.require):
        message = f"a policy in the configuration can read only `$args`, not `{beyond[0]}`"
        findings.error("bad_policy", message, at, "move it into the workflow's `policies`")
        return None
    return Tree(policy.require, at)


def _guard(name: str, require: Tree, site: Site, tool: str | None) -> Guard:
    checker = Checker(site, in_policy=True)
    if tool is not None:
        signature = site.compilation.tools.get(tool)
        shape = types.of_schema(once_filled(signature.arguments)) if signature else types.ANY
        checker = checker.binding(terms.ARGUMENTS, shape)
    condition = lower_condition(require, checker, "require").expression
    return Guard(policy=name, require=condition, at=require.at)
