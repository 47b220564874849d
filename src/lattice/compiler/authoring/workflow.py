"""`Workflow`: one that is loaded from a file, or built in Python."""

from collections.abc import Callable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Generic, Protocol

from pydantic import PydanticUserError, TypeAdapter, ValidationError
from typing_extensions import TypeVar

from lattice.compiler.authoring.builder import Agent, Steps, typed_schema, written
from lattice.compiler.authoring.references import Ref, caller, node_of
from lattice.compiler.parsing import grammar
from lattice.compiler.parsing.python_values import tree_of
from lattice.compiler.parsing.reader import read_source, read_text
from lattice.compiler.parsing.tree import Tree, WorkflowSource
from lattice.compiler.precompiled.loader import read_program
from lattice.contracts.agents import BaseAgent
from lattice.lir.errors import LatticeError, UsageError
from lattice.lir.program import Program
from lattice.lir.python_rules import PythonRules
from lattice.lir.python_types import for_pydantic
from lattice.lir.schema import Schema
from lattice.lir.values import Json, compact, path_text

Output = TypeVar("Output", default=Any)


class _Run(Protocol):
    """The part of a `Run` that is read here. The compiler cannot import the runtime."""

    @property
    def run_id(self) -> str: ...
    @property
    def status(self) -> str: ...
    @property
    def output(self) -> Json: ...
    @property
    def has_output(self) -> bool: ...
    @property
    def error(self) -> str | None: ...


class Workflow(Steps, Generic[Output]):
    """A workflow's source. Nothing in it is checked until a `Runtime` checks or runs it."""

    def __init__(
        self,
        name: str,
        *,
        input: object = None,
        output: type[Output] | None = None,
        description: str | None = None,
        budget: Mapping[str, object] | None = None,
        key: object = None,
        concurrency: int | None = None,
    ) -> None:
        """Begin a workflow. `input` is a Pydantic model or a JSON Schema.

        `output` is the type that `output_of` gives. The rest are a file's top-level keys.
        """
        super().__init__(self, "$vars")
        self.name = name
        self.path: Path | None = None
        self.input = Ref("$in")
        self._at = caller()
        self._output_type = None if output is None else _adapter_for(output)
        self._types: dict[str, PythonRules] = {}
        self._header = written(
            {"lattice": grammar.VERSION, "name": name, "input": self._keep_type(input), "key": key}
            | {"description": description, "budget": budget, "concurrency": concurrency}
        )
        self._policies: list[Tree] = []
        self._functions: dict[str, Callable[..., Any]] = {}
        self._agents: dict[str, BaseAgent] = {}
        self._callees: dict[str, Workflow] = {}
        self._changes = 0
        self._loaded: WorkflowSource | Program | None = None

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Workflow":
        """Read YAML, JSON or a compiled program. Later changes to the file are not seen."""
        file = Path(path)
        text = read_text(file)
        return cls._holding(read_program(text) or read_source(text, file), file)

    @classmethod
    def _holding(cls, loaded: WorkflowSource | Program, file: Path) -> "Workflow":
        if isinstance(loaded, Program):
            workflow = cls(loaded.name)
        else:
            name = loaded.tree.find(("name",))
            workflow = cls(name.text if name.is_scalar and name.key_at else file.stem)
        workflow.path, workflow._loaded = file, loaded
        return workflow

    def policy(
        self,
        name: str,
        *,
        require: object,
        tool: str | Callable[..., Any] | None = None,
        at: Ref | str | None = None,
    ) -> None:
        """Add a policy. `require` is an expression, or a function of the call's arguments."""
        self._changing()
        binds = {
            "tool": _name_of(tool) if callable(tool) else tool,
            "at": None if at is None else node_of(at),
        }
        self._policies.append(Tree(written({"name": name, "require": require} | binds), caller()))

    def output_of(self, run: _Run) -> Output:
        """Return a completed run's output as the workflow's `output` type, or raise."""
        if self._output_type is None:
            fix = "name one, as in Workflow(…, output=Claim); or read `run.output`"
            raise UsageError(f"`{self.name}` has no output type", fix=fix)
        if not run.has_output:
            problem = f"it has no output, as its status is {run.status}"
            problem += f": {run.error}" if run.error else ""
            raise LatticeError(problem, where=run.run_id, code="no_output")
        try:
            output: Output = self._output_type.validate_json(compact(run.output))
        except ValidationError as error:
            faults = "; ".join(
                f"{path_text(each['loc']) or 'the output'}: {each['msg']}"
                for each in error.errors()
            )
            problem = f"its output is not a valid {error.title}: {faults}"
            raise LatticeError(problem, where=run.run_id, code="invalid_output") from None
        return output

    def _family(self) -> list["Workflow"]:
        """List this workflow and all that it calls, however indirectly."""
        family = [self]
        for workflow in family:
            family += [each for each in workflow._callees.values() if each not in family]
        return family

    def _changing(self) -> None:
        if self._loaded:
            fix = "edit the file, or build a `Workflow` that calls this one"
            raise UsageError("a loaded workflow cannot be changed", fix=fix, where=str(caller()))
        self._changes += 1

    def _keep_function(self, function: Callable[..., Any]) -> str:
        name = _name_of(function)
        self._require_own_names({name: function})
        self._functions[name] = function
        return name

    def _keep_agent(self, agent: Agent) -> str:
        if not isinstance(agent, BaseAgent):
            return agent
        if self._agents.setdefault(agent.agent_id, agent) is not agent:
            problem = f"two agents have the id `{agent.agent_id}`"
            raise UsageError(problem, fix="rename one", where=str(caller()))
        return agent.agent_id

    def _keep_type(self, given: object) -> Schema | None:
        return typed_schema(given, f"workflow {self.name}", self._types)

    def _keep_callee(self, callee: "Workflow") -> str:
        if isinstance(callee._loaded, Program):
            fix = "load the workflow's source"
            raise UsageError("a compiled program cannot be called", fix=fix, where=str(caller()))
        self._require_own_names(functions_in(callee))
        known = [name for name, each in self._callees.items() if each is callee]
        name = known[0] if known else f"{callee.name}#{len(self._callees)}"
        self._callees[name] = callee
        return name

    def _require_own_names(self, functions: dict[str, Callable[..., Any]]) -> None:
        known = functions_in(self)
        for name, function in functions.items():
            if known.get(name, function) != function:
                fix = 'name one of them: `tool(function, name="…")`'
                raise UsageError(f"two tools are named `{name}`", fix=fix, where=str(caller()))

    def _source(self) -> WorkflowSource:
        if isinstance(self._loaded, WorkflowSource):
            return self._loaded
        document = self._header | self._graph() | {"policies": self._policies}
        callees = {name: callee._source for name, callee in self._callees.items()}
        return WorkflowSource(tree_of(document, self._at), self, callees=callees)


def _adapter_for(output: object) -> TypeAdapter[Any]:
    try:
        if isinstance(output, Ref | Mapping | str):
            raise TypeError
        return TypeAdapter(for_pydantic(output))
    except (TypeError, PydanticUserError):
        fix = "give a type that Pydantic knows; `wf.output(value)` chooses the value"
        raise UsageError("`output` must be a type", fix=fix, where=str(caller())) from None


def unsaved(source: WorkflowSource, file: Path) -> Workflow:
    """Return the workflow as it would be if `file` held this source."""
    return Workflow._holding(source, file)


def contents_of(workflow: Workflow) -> WorkflowSource | Program:
    return workflow._loaded or workflow._source()


def functions_in(workflow: Workflow) -> dict[str, Callable[..., Any]]:
    """Return the functions that were handed to `tool`, here or in a callee, by name."""
    return {name: each for flow in workflow._family() for name, each in flow._functions.items()}


def types_in(workflow: Workflow) -> dict[str, PythonRules]:
    """Return the rules of the Python types that were given here or in a callee, by name."""
    found: dict[str, PythonRules] = {}
    for flow in workflow._family():
        for name, rules in flow._types.items():
            if found.setdefault(name, rules) != rules:
                raise UsageError(
                    f"two types are known as {name}", fix="rename one of the workflows"
                )
    return found


def agents_in(workflow: Workflow) -> list[BaseAgent]:
    """Return the agents that were handed to `agent`, here or in a callee."""
    return [each for flow in workflow._family() for each in flow._agents.values()]


def revision_of(workflow: Workflow) -> int:
    """Return a number that grows whenever the workflow or a callee is changed."""
    return sum(flow._changes for flow in workflow._family())


def _name_of(function: Any) -> str:
    if not (name := getattr(function, "name", None) or getattr(function, "__name__", None)):
        fix = 'pass a function, or name it: `tool(function, name="…")`'
        raise UsageError("this tool has no name", fix=fix, where=str(caller()))
    return str(name)
