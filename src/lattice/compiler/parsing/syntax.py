"""Builds the AST from a tree. Guarantee: every field has the shape that the grammar gives it.

Guarantee: every field in the AST has the shape that the grammar gives it. A field that does not
is reported and left out, and a misspelt name is read as the one that was meant, so that later
passes find the workflow's other mistakes and do not echo this one.
"""

import re
from dataclasses import dataclass, field

from lattice.compiler.parsing import grammar
from lattice.compiler.parsing.findings import Findings
from lattice.compiler.parsing.tree import Tree
from lattice.lir.diagnostics import Location
from lattice.lir.durations import seconds_in
from lattice.lir.errors import nearest, suggest
from lattice.lir.nodes import NODE_ID
from lattice.lir.values import Json, preview

_VARIABLE = re.compile(r"\$(vars|tmp)\.[^\W\d]\w*")
_MISPLACED = {
    "when": "a condition goes on an edge: `edges: [{from: …, to: …, when: …}]`",
    "next": "write `after:` on the later node, or add an edge",
    "depends_on": "write `after`",
    "out": "this op has no result to keep; remove it",
}
_SYNONYMS = {
    "prompt": "instruction",
    "steps": "nodes",
    "output": "out",
    "condition": "when",
    "if": "when",
    "arguments": "args",
    "type": "op",
    "version": "lattice",
    "source": "from",
    "target": "to",
}


@dataclass
class Fields:
    """The keys of one mapping, after they have been checked against the grammar."""

    at: Location
    given: dict[str, Tree] = field(default_factory=dict)
    forms: dict[str, list["Fields"]] = field(default_factory=dict)
    """The fields that are themselves forms, or lists of them."""
    broken: set[str] = field(default_factory=set)
    """Keys whose mistake has been reported."""

    def __contains__(self, name: str) -> bool:
        """Tell whether the key was written, even with a value that is not valid."""
        return name in self.given or name in self.broken

    def data(self, name: str, default: Json = None) -> Json:
        return self.given[name].data if name in self.given else default

    def each(self, name: str) -> list[Tree]:
        return list(self.given[name].value) if name in self.given else []

    def form(self, name: str) -> "Fields | None":
        return next(iter(self.forms.get(name, ())), None)

    def plain(self, *names: str) -> dict[str, Json]:
        """Return the values of those of these keys that were given."""
        return {name: self.data(name) for name in names if name in self.given}

    def seconds(self, name: str) -> dict[str, Json]:
        """Return a duration's key with its value in seconds, if it was given."""
        if not isinstance(written := self.data(name), str):
            return self.plain(name)
        return {name: seconds_in(written)}


@dataclass
class NodeAst:
    """A node as it was written."""

    id: str
    op: str | None
    out: str | None
    fields: Fields
    body: "GraphAst | None"


@dataclass
class EdgeAst:
    """An edge as it was written, or as `after` implies it."""

    source: str
    target: str
    fields: Fields

    @property
    def outcomes(self) -> tuple[str, ...]:
        written = self.fields.data("outcome") or ["ok"]
        return tuple(each for each in ("ok", "unsure", "failed") if each in written)


@dataclass
class GraphAst:
    """The nodes and edges of a workflow or a body."""

    fields: Fields
    nodes: dict[str, NodeAst] = field(default_factory=dict)
    edges: list[EdgeAst] = field(default_factory=list)
    has_all_edges: bool = True
    has_all_outs: bool = True
    """These are false if one was too broken to keep, so that its absence is not blamed too."""


def parse_workflow(tree: Tree, findings: Findings) -> GraphAst | None:
    """Return the AST of the top graph, whose `fields` hold the workflow's other keys too."""
    if not isinstance(tree.value, dict) or not tree.value.keys() & {"lattice", "nodes", "name"}:
        fix = "a workflow is a mapping of `lattice: 1`, `name`, `nodes` and `output`"
        findings.error("not_a_workflow", "this is not a Lattice workflow", tree.at, fix)
        return None
    if "lir" in tree.value:
        fix = "use its source; a compiled program can be run, as JSON, but not called"
        findings.error("not_a_workflow", "this is a compiled program", tree.value["lir"].head, fix)
        return None
    version = tree.find(("lattice",))
    if isinstance(version.value, int) and version.value > grammar.VERSION:
        message = f"this is format {version.value}, and this Lattice reads {grammar.VERSION}"
        findings.error("newer_version", message, version.at, "upgrade Lattice")
        return None
    parser = _AstBuilder(findings)
    return parser.graph(parser.fields(tree, grammar.WORKFLOW, "a workflow"), "")


def _fix_for(key: grammar.Key, tree: Tree) -> str:
    """Suggest a fix for a value that does not fit its key."""
    value, wants_mapping = tree.value, key.schema.get("type") == "object"
    if tree.is_scalar and (meant := nearest(tree.text, key.schema.get("enum", ()))):
        return f"did you mean `{meant}`?"
    if value is None:
        return "give it a value" + ("" if key.required else ", or remove it")
    if isinstance(value, dict) and len(value) == 1 and not wants_mapping:
        return "if the value holds `: `, put all of it in quotes"
    is_quoted = isinstance(value, str) and tree.written is None and tree.span
    if is_quoted and not wants_mapping and re.fullmatch(r"[0-9.]+|true|false", value):
        return "remove the quotes"
    return ""


class _AstBuilder:
    """Checks trees against the grammar, and builds the AST."""

    def __init__(self, findings: Findings) -> None:
        self.findings = findings

    def fields(self, tree: Tree, form: grammar.Form, what: str) -> Fields:
        fields = Fields(tree.head)
        for written, child in tree.value.items():
            name = written if written in form else self.meant(written, tree, form, what)
            if name is None:
                fields.broken.add(written)
            elif child.value is not None or not form[name].may_be_empty:
                self.field(fields, name, form[name], child)
        for name, key in form.items():
            if key.required and name not in fields:
                fix = f"add `{name}`: {key.description[0].lower()}{key.description[1:-1]}"
                fix = f"begin with `lattice: {grammar.VERSION}`" if name == "lattice" else fix
                self.findings.error("missing_key", f"{what} needs `{name}`", tree.head, fix)
                fields.broken.add(name)
        return fields

    def meant(self, written: str, tree: Tree, form: grammar.Form, what: str) -> str | None:
        absent = [name for name in form if name not in tree.value]
        meant = _SYNONYMS.get(written) if _SYNONYMS.get(written) in absent else None
        if "op" in form and written in _MISPLACED:
            fix = _MISPLACED[written]
        elif meant := meant or nearest(written, absent):
            fix = f"did you mean `{meant}`?"
        elif ":" in written:
            fix = "put a space after the colon"
        else:
            fix = f"it takes {', '.join(name for name in form if name != '$schema')}"
        message = f"{what} has no key `{written}`"
        self.findings.error("unknown_key", message, tree.value[written].head, fix)
        return meant

    def field(self, fields: Fields, name: str, key: grammar.Key, tree: Tree) -> None:
        trees = tree.value if key.many and isinstance(tree.value, list) else [tree]
        fitting = [fit for each in trees if (fit := self.fitted(name, key, each))]
        if len(fitting) < len(trees):
            fields.broken.add(name)
        if key.form:
            what = f"an item of `{name}`" if key.many else f"`{name}`"
            fields.forms[name] = [self.fields(each, key.form, what) for each in fitting]
        if key.many or fitting:
            fields.given[name] = tree.holding(fitting) if key.many else fitting[0]

    def fitted(self, name: str, key: grammar.Key, tree: Tree) -> Tree | None:
        kind = key.schema.get("type")
        if kind == "string" and tree.is_scalar and tree.value is not None:
            tree = tree.holding(tree.text)
        if kind == "object" and isinstance(tree.value, dict):
            return tree
        if not key.schema or not key.validator.violations(tree.data):
            return tree
        found = "empty" if tree.value is None else preview(tree.data, 40)
        fix = _fix_for(key, tree)
        message = f"`{name}` must be {key.expects}, but it is {found}"
        self.findings.error("bad_value", message, tree.at if tree.is_scalar else tree.head, fix)
        return None

    def graph(self, fields: Fields, prefix: str) -> GraphAst:
        graph = GraphAst(fields, has_all_edges="edges" not in fields.broken)
        graph.has_all_outs = "nodes" not in fields.broken
        for name, tree in (fields.given["nodes"].value if "nodes" in fields.given else {}).items():
            with self.findings.about(prefix + name):
                graph.nodes[name] = self.node(name, tree, prefix)
            broken = graph.nodes[name].fields.broken
            graph.has_all_edges &= not broken & {"after", "depends_on", "next"}
            graph.has_all_outs &= "out" not in broken
        for node in graph.nodes.values():
            for earlier in node.fields.each("after"):
                with self.findings.about(prefix + node.id):
                    if source := self.node_named(earlier, graph):
                        graph.edges.append(EdgeAst(source, node.id, Fields(earlier.at)))
        for edge in fields.forms.get("edges", ()):
            source, target = (self.node_named(edge.given.get(end), graph) for end in ("from", "to"))
            if source and target:
                graph.edges.append(EdgeAst(source, target, edge))
        return graph

    def node_named(self, name: Tree | None, graph: GraphAst) -> str | None:
        if name and name.value in graph.nodes:
            return str(name.value)
        graph.has_all_edges = False
        if name is None or "nodes" not in graph.fields.given:
            return None
        known = () if self.findings.is_full else graph.nodes
        message = f"there is no node `{name.value}`"
        self.findings.error("unknown_node", message, name.at, suggest(name.value, known))
        return None

    def node(self, name: str, tree: Tree, prefix: str) -> NodeAst:
        if not re.fullmatch(NODE_ID, name):
            fix = "begin with a letter, and use only letters, digits, `_` and `-`"
            self.findings.error("bad_id", f"`{name}` cannot be a node's id", tree.head, fix)
        if not isinstance(tree.value, dict):
            fix = "indent its keys under it, beginning with `op:`"
            self.findings.error("bad_value", f"node `{name}` must be a mapping", tree.head, fix)
            return NodeAst(name, None, None, Fields(tree.head, broken={"out", "after"}), None)
        if op := self.op(tree):
            fields = self.fields(tree, grammar.OPS[op], op)
        else:
            with self.findings.muted():
                fields = self.fields(tree, grammar.NODE, "a node")
        inner = fields.form("body")
        body = self.graph(inner, f"{prefix}{name}/") if inner else None
        return NodeAst(name, op, self.out(fields, in_body=bool(prefix)), fields, body)

    def op(self, node: Tree) -> str | None:
        written = node.value.get("op")
        if written is None or not isinstance(written.value, str):
            fix = f"add `op`, one of {', '.join(grammar.OPS)}"
            self.findings.error("missing_key", "a node needs `op`", node.head, fix)
            return None
        if written.value in grammar.OPS:
            return str(written.value)
        meant = nearest(written.value, grammar.OPS)
        fix = f"did you mean `{meant}`?" if meant else f"use one of {', '.join(grammar.OPS)}"
        self.findings.error("unknown_op", f"there is no op `{written.value}`", written.at, fix)
        return meant

    def out(self, fields: Fields, *, in_body: bool) -> str | None:
        if (written := fields.data("out")) is None:
            return None
        at = fields.given["out"].at
        name = re.sub(r"\W", "_", re.sub(r"^\$?(\w+\.)?", "", written)) or "result"
        meant = f"${'tmp' if in_body else 'vars'}.{name}"
        if not _VARIABLE.fullmatch(written):
            message = "`out` must name one whole variable, in `$vars` or `$tmp`"
            self.findings.error("bad_out", message, at, f"write `{meant}`")
            return meant
        if in_body and written.startswith("$vars"):
            fix = f"write `{meant}`, and hand it back in the body's `output`"
            self.findings.error("body_writes_vars", "a body cannot write `$vars`", at, fix)
        return str(written)
