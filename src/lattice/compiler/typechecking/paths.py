"""Type-checks the paths of `pick` and `quote`, such as `lines[*].amount`."""

import re

from lattice.compiler.parsing.findings import Findings
from lattice.compiler.parsing.tree import Tree
from lattice.compiler.typechecking import types
from lattice.compiler.typechecking.types import Type
from lattice.lir.errors import suggest
from lattice.lir.values import path_fields, path_steps

_NAME = r"[^.\[\]*$][^.\[\]*]*"
_PATH = re.compile(rf"(?:{_NAME}|\[\*\])(?:\.{_NAME}|\[\*\])*")


def follow(path: Tree, shape: Type, findings: Findings) -> tuple[str, Type] | None:
    """Return the path with every `[*]` spelt out, and the type at its end, if it has one."""
    if not _PATH.fullmatch(path.value):
        fix = "write field names, such as `customer.name` or `lines[*].amount`"
        findings.error("bad_path", f"`{path.value}` is not a path", path.at, fix)
        return None
    spelt = ""
    for step in path_steps(path.value):
        while step != "[*]" and types.kinds(shape) & {"array", "object"} == {"array"}:
            spelt, shape = f"{spelt}[*]", types.element(shape)
        owner = f"`{spelt}`" if spelt else "the value"
        branch = types.only(shape, "array" if step == "[*]" else "object")
        if branch == types.NEVER and shape != types.NEVER:
            message = f"{owner} is {types.describe(types.kinds(shape))}, so it has no `{step}`"
            findings.error("bad_path", message, path.at)
            return None
        declared = branch.get("properties", {})
        if step != "[*]" and step not in declared and types.lists_its_fields(branch):
            message = f"{owner} has no field `{step}`"
            findings.error("unknown_field", message, path.at, suggest(step, declared))
            return None
        shape = types.element(branch) if step == "[*]" else types.field(branch, step)
        spelt += step if step == "[*]" or not spelt else f".{step}"
    return spelt, shape


def projected(shape: Type, paths: list[str]) -> Type:
    return _projected(shape, [path_fields(path) for path in paths])


def _projected(shape: Type, paths: list[list[str]]) -> Type:
    if not shape or not all(paths):
        return shape
    return types.union(_projected_branch(branch, paths) for branch in types.branches(shape))


def _projected_branch(branch: Type, paths: list[list[str]]) -> Type:
    if branch["type"] == "array":
        item = _projected(types.element(branch), paths)
        return types.list_of(item, branch.get("minItems", 0), branch.get("maxItems"))
    if branch["type"] != "object":
        return branch
    fields = {
        name: _projected(types.field(branch, name), [path[1:] for path in paths if path[0] == name])
        for name in dict.fromkeys(path[0] for path in paths)
    }
    return types.record(fields, [name for name in fields if name in branch.get("required", ())])
