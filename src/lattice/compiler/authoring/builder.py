"""The Python builder: a method for each op, whose keywords are that op's keys in a file."""

from collections.abc import Callable, Iterable, Mapping
from datetime import date
from enum import Enum
from os import PathLike
from typing import Any, Protocol, TypeAlias, get_args

from pydantic import PydanticUserError

from lattice.compiler.authoring.references import Ref, caller, code_of, node_of
from lattice.compiler.authoring.wiring import AddedNode, reads_in, reads_of, wired
from lattice.compiler.parsing.python_values import tree_of
from lattice.compiler.parsing.tree import Tree
from lattice.compiler.typechecking.values import as_expression
from lattice.contracts.agents import BaseAgent
from lattice.lir.errors import UsageError
from lattice.lir.python_rules import PythonRules, naming
from lattice.lir.python_types import schema_of
from lattice.lir.schema import Schema

Body: TypeAlias = Callable[["Steps", Ref], object]
"""Adds a body's nodes, given its item, and returns its output (None: its last node's)."""

Agent: TypeAlias = BaseAgent | str

_CONDITIONS = {"when": None, "key": "$in", "until": "$out", "checks": "$out", "require": "$args"}
"""The keys that are always expressions, and what a function that stands for one is given."""


def as_schema(schema: object) -> Schema | None:
    if schema is None or isinstance(schema, dict):
        return schema
    try:
        return schema_of(schema)
    except (PydanticUserError, TypeError, NameError) as error:
        raise UsageError(
            f"there is no JSON Schema for {schema!r}: {str(error).splitlines()[0]}",
            fix="pass a Pydantic model, or a schema as a dict",
            where=str(caller()),
        ) from None


def typed_schema(given: object, owner: str, kept: dict[str, PythonRules]) -> Schema | None:
    """Return a type's schema. Rules that it cannot state go into `kept`, under a name it holds."""
    schema = as_schema(given)
    if schema is None or (rules := PythonRules.of(given)) is None:
        return schema
    name = f"`{getattr(given, '__name__', 'the type')}` of {owner}"
    name += f" ({len(kept) + 1})" if name in kept else ""
    kept[name] = rules
    return naming(schema, name)


def written(fields: Mapping[str, Any]) -> dict[str, Tree]:
    """Convert keywords to the trees of a file's keys, leaving out those that are None."""
    at = caller()
    return {
        key: tree_of(_condition(value, _CONDITIONS[key]) if key in _CONDITIONS else value, at)
        for key, value in fields.items()
        if value is not None
    }


def _condition(value: Any, subject: str | None) -> Any:
    if callable(value) and subject:
        value = value(Ref(subject))
    if isinstance(value, list | tuple) and subject == "$out":
        return [_condition(each, subject) for each in value]
    return code_of(value) if isinstance(value, Ref | list | tuple) else value


class _Owner(Protocol):
    """The workflow that a graph belongs to. It keeps the objects that nodes refer to by name."""

    def _changing(self) -> None: ...

    def _keep_function(self, function: Callable[..., Any]) -> str: ...

    def _keep_agent(self, agent: Agent) -> str: ...

    def _keep_callee(self, callee: Any) -> str: ...

    def _keep_type(self, given: object) -> Schema | None: ...


class Steps:
    """A graph that is being built: a workflow's, or a body's."""

    def __init__(self, workflow: _Owner, namespace: str) -> None:
        self._workflow, self._namespace = workflow, namespace
        self._added: dict[str, AddedNode] = {}
        self._edges: list[Tree] = []
        self._output: Tree | None = None

    def tool(self, id: str, tool: str | Callable[..., Any], **keys: Any) -> Ref:
        """Add a TOOL_CALL of a function, or of a configured tool's name."""
        name = tool if isinstance(tool, str) else self._workflow._keep_function(tool)
        return self._add(id, "TOOL_CALL", keys | {"tool": name})

    def agent(
        self, id: str, agent: Agent | Iterable[Agent] | None = None, *, task: object, **keys: Any
    ) -> Ref:
        """Add an AGENT, by object or name.

        Of several, or with `needs` alone, the router chooses.
        """
        if isinstance(agent, str | BaseAgent):
            keys["agent"] = self._workflow._keep_agent(agent)
        elif (several := keys.get("agents", agent)) is not None:
            listed = [several] if isinstance(several, str | BaseAgent) else several
            keys["agents"] = [self._workflow._keep_agent(each) for each in listed]
        return self._add(id, "AGENT", keys | {"task": task})

    def human(
        self, id: str, *, schema: object = None, corrects: Ref | str | None = None, **keys: Any
    ) -> Ref:
        """Add a HUMAN node. With `corrects`, it runs when that node is unsure or has failed."""
        target = None if corrects is None else node_of(corrects)
        return self._add(
            id, "HUMAN", keys | {"schema": self._workflow._keep_type(schema), "corrects": target}
        )

    def wait(
        self,
        id: str,
        duration: object = None,
        *,
        until: object = None,
        key: object = None,
        schema: object = None,
        **keys: Any,
    ) -> Ref:
        """Add a WAIT: for a duration, `until` a time, or for an `event` with a `key`."""
        until = until.isoformat() if isinstance(until, date) else until
        values = {"for": duration, "until": until, "key": key}
        trees = {name: tree_of(each, caller()) for name, each in values.items() if each is not None}
        return self._add(id, "WAIT", keys | trees | {"schema": self._workflow._keep_type(schema)})

    def pack(self, id: str, value: object, **keys: Any) -> Ref:
        """Add a PACK, which holds a value, made smaller if asked."""
        return self._add(id, "PACK", keys | {"value": tree_of(value, caller())})

    def merge(self, id: str, values: Iterable[object] | Ref, **keys: Any) -> Ref:
        """Add a MERGE. By default it runs if any of the nodes that it reads has run."""
        listed = [values] if isinstance(values, Ref | str | Mapping) else list(values)
        return self._add(id, "MERGE", {"join": "any"} | keys | {"values": listed})

    def switch(self, id: str, value: object, **keys: Any) -> Ref:
        """Add a SWITCH. Give it its cases with `edge`."""
        return self._add(id, "SWITCH", keys | {"value": value})

    def fail(self, id: str, message: object, **keys: Any) -> Ref:
        """Add a FAIL, which rejects the run's input."""
        return self._add(id, "FAIL", keys | {"message": message})

    def map(self, id: str, over: object, body: Body, **keys: Any) -> Ref:
        """Add a MAP. `body(builder, item)` adds the nodes that run for each item."""
        return self._nest(id, "MAP", "item", body, keys | {"over": over})

    def loop(self, id: str, body: Body, *, until: object, max_rounds: int, **keys: Any) -> Ref:
        """Add a LOOP. `body(builder, previous)` adds the nodes of a round."""
        return self._nest(
            id, "LOOP", "previous", body, keys | {"until": until, "max_rounds": max_rounds}
        )

    def call(self, id: str, workflow: "Steps | str | PathLike[str]", **keys: Any) -> Ref:
        """Add a CALL of another workflow, or of its file."""
        name = (
            workflow
            if isinstance(workflow, str | PathLike)
            else self._workflow._keep_callee(workflow)
        )
        return self._add(id, "CALL", keys | {"workflow": name})

    def classify(self, id: str, labels: Iterable[object] | type[Enum], **keys: Any) -> Ref:
        """Add an LLM_CLASSIFY. `labels` is a list, a dict of descriptions, an Enum or a Literal."""
        labels = get_args(labels) or labels  # A `Literal[…]`.
        listed = labels if isinstance(labels, Mapping | str) else list(labels)
        return self._add(id, "LLM_CLASSIFY", keys | {"labels": listed})

    def extract(self, id: str, schema: object, **keys: Any) -> Ref:
        """Add an LLM_EXTRACT. `schema` is a Pydantic model or a JSON Schema."""
        return self._add(id, "LLM_EXTRACT", keys | {"schema": self._workflow._keep_type(schema)})

    def choose(self, id: str, options: object, /, **keys: Any) -> Ref:
        """Add an LLM_CHOOSE. The keyword `id` names the field that tells the options apart."""
        return self._add(id, "LLM_CHOOSE", keys | {"from": options})

    def write(self, id: str, *, schema: object = None, **keys: Any) -> Ref:
        """Add an LLM_WRITE. It needs `max_words`, `max_chars` or `schema`."""
        return self._add(id, "LLM_WRITE", keys | {"schema": self._workflow._keep_type(schema)})

    def if_else(self, condition: Ref | str, then: object, otherwise: object) -> Ref:
        """Return the expression `then if condition else otherwise`. It adds no node."""
        test = condition if isinstance(condition, str) else code_of(condition)
        at = caller()
        first, second = (as_expression(tree_of(each, at).data) for each in (then, otherwise))
        return Ref(f"({first} if ({test}) else {second})")

    def edge(self, source: Ref | str, target: Ref | str, **keys: Any) -> None:
        """Add an edge with `when`, `outcome`, `case` or `default`, in place of an implied one."""
        self._workflow._changing()
        fields = written({"from": node_of(source), "to": node_of(target)} | keys)
        self._edges.append(Tree(fields, caller()))

    def output(self, value: object) -> None:
        """Set the output. By default it is the last node's result, or null if that was skipped."""
        self._workflow._changing()
        self._output = tree_of(value, caller())

    def _add(self, id: str, op: str, keys: dict[str, Any], reads: Iterable[str] = ()) -> Ref:
        self._workflow._changing()
        at = caller()
        if not isinstance(id, str) or id in self._added:
            problem = "is already taken" if isinstance(id, str) else "is not a string"
            raise UsageError(
                f"the node id {id!r} {problem}",
                fix="give the node a name of its own, as the first argument",
                where=str(at),
            )
        after = keys.pop("after", ())
        earlier = [node_of(each) for each in ([after] if isinstance(after, Ref | str) else after)]
        variable = f"{self._namespace}.{id.replace('-', '_')}"
        fields = written({"op": op, "out": None if op in ("SWITCH", "FAIL") else variable} | keys)
        when = fields.pop("when", None)
        own = reads_of({key: tree for key, tree in fields.items() if key != "body"})
        self._added[id] = AddedNode(Tree(fields, at), when, earlier, own | set(reads))
        return Ref(fields["out"].value if "out" in fields else variable, id)

    def _nest(self, id: str, op: str, role: str, build: Body, keys: dict[str, Any]) -> Ref:
        """Add a node with a body.

        Its item is named after it, so inner bodies can still read that.
        """
        name = f"{str(id).replace('-', '_')}_{role}"
        steps = Steps(self._workflow, "$tmp")
        if (output := build(steps, Ref(f"$tmp.{name}"))) is not None:
            steps.output(output)
        graph = steps._graph()
        reads = reads_in(steps._output).union(
            *map(reads_in, steps._edges),
            *(node.reads | reads_in(node.when) for node in steps._added.values()),
        )
        own = {f"$tmp.{each.replace('-', '_')}" for each in steps._added} | steps._added.keys()
        return self._add(id, op, keys | {"as": name, "body": graph}, reads - own)

    def _graph(self) -> dict[str, object]:
        nodes, edges = wired(self._added, self._edges)
        output = self._output
        if output is None and self._added:
            last = next(reversed(self._added.values())).tree
            may_skip = any(edge.value.keys() != {"from", "to"} for edge in edges)
            out = last.value.get("out")
            output = Tree(out and out.value + (" ?? null" if may_skip else ""), last.at)
        return {"nodes": nodes, "edges": edges, "output": output}
