"""The data classes of a plan. They check shapes only, and `verifier` checks meaning."""

import re
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, ValidationError, model_validator

from lattice.lir.base import Frozen
from lattice.lir.errors import UsageError, suggest
from lattice.lir.nodes import ModelClass
from lattice.lir.program import Policy
from lattice.lir.values import Json, json_fault, path_text, preview
from lattice.runtime.settings import Strings

MAX_STEPS = 2_000
MAX_TASK_CHARACTERS = 200_000

_ID = r"[A-Za-z_][A-Za-z0-9_-]{0,99}"
_SOURCE = re.compile(rf"(?P<text>string\()?(?P<step>{_ID})(?P<fields>(\.[^.()]+)*)(?(text)\))")
_FORMS = {
    "id": "use letters, digits, `_` and `-`, and begin with a letter",
    "inputs": "write `step`, `step.field` or `string(step)`",
}

_Task = Annotated[str, Field(max_length=MAX_TASK_CHARACTERS)]
Strategy = Literal["plan_and_solve", "react"]


class _Data(Frozen):
    """A Pydantic model that raises `UsageError` for a wrong field."""

    def __init__(self, /, **fields: Any) -> None:
        try:
            super().__init__(**fields)
        except ValidationError as error:
            first = error.errors()[0]
            problem, fix = first["msg"].removeprefix("Value error, "), ""
            if first["type"] == "extra_forbidden" and len(first["loc"]) == 1:
                known = type(self).model_fields
                problem, fix = "there is no such field", suggest(str(first["loc"][0]), known)
            elif first["type"] == "string_pattern_mismatch":
                problem, fix = "it has the wrong form", _FORMS["id"]
            where = type(self).__name__.lower()
            where += f" {preview(fields['id'])}" if "id" in fields else ""
            where += f", {path_text(first['loc'])}" if first["loc"] else ""
            raise UsageError(problem, fix=fix, where=where, code="bad_plan") from None

    def replace(self, **changes: Any) -> Self:
        """Return a copy with these fields changed."""
        return type(self)(**dict(self) | changes)


class Budget(_Data):
    """The most that a plan may be proved to spend."""

    usd: float | None = Field(default=None, ge=0, le=10**9, strict=True)
    tokens: int | None = Field(default=None, ge=0, le=10**12, strict=True)


class StepResult(Frozen):
    """Where an input comes from: an earlier step's result, or a field of it."""

    step: str
    fields: tuple[str, ...] = ()
    as_text: bool = False

    @classmethod
    def read(cls, written: str) -> "StepResult":
        if not (found := _SOURCE.fullmatch(written)):
            raise ValueError(f"{preview(written)} names no result; {_FORMS['inputs']}")
        fields = tuple(found["fields"].split(".")[1:])
        return cls(step=found["step"], fields=fields, as_text=bool(found["text"]))


class Step(_Data):
    """Work for a tool, an agent, one of several agents or, with none of these, the model."""

    id: str = Field(pattern=f"^{_ID}$")
    task: _Task = ""
    tool: str | None = None
    agent: str | None = None
    agents: Strings = ()
    needs: Strings = ()
    args: dict[str, Json] = Field(default_factory=dict)
    inputs: dict[str, str] = Field(default_factory=dict)
    depends_on: Strings = ()
    require: Strings = ()
    approve: bool | str = False
    """Whether a person is asked first, or the name of the person or group that is."""
    model: ModelClass = "SMALL_EXEC"
    max_words: int = Field(default=200, ge=1)
    timeout: float | str | None = None
    retry: dict[str, Json] | None = None

    if TYPE_CHECKING:  # Lists and dicts will do, where the fields say tuples and models.

        def __init__(self, /, **fields: Any) -> None: ...

    @model_validator(mode="after")
    def _is_one_kind_of_work(self) -> Self:
        if sum(map(bool, (self.tool, self.agent, self.agents))) > 1:
            raise ValueError("give only one of `tool`, `agent` and `agents`")
        if not self.tool and not self.task.strip():
            raise ValueError("it needs a `task`, or a `tool` to call")
        if not self.tool and (self.args or self.require):
            raise ValueError("`args` and `require` are for a `tool`")
        if self.needs and not (self.agent or self.agents):
            raise ValueError("`needs` lists an agent's capabilities, so name an `agent`")
        if both := self.args.keys() & self.inputs.keys():
            raise ValueError(f"`{min(both)}` is in both `args` and `inputs`")
        if fault := json_fault({"task": self.task, "args": self.args, "retry": self.retry}):
            raise ValueError(fault)
        for written in self.inputs.values():
            StepResult.read(written)
        return self


def awaited_by(step: Step) -> tuple[str, ...]:
    """Return the steps that must end first. An input implies a dependency."""
    sources = (StepResult.read(each).step for each in step.inputs.values())
    return tuple(dict.fromkeys((*step.depends_on, *sources)))


class Repair(_Data):
    """A finding that went back to the planner, and what came of it."""

    step: str
    code: str
    finding: str
    change: str


class Origin(_Data):
    """How a plan was made: the strategy, the repairs and the cost."""

    strategy: Strategy | Literal["skill", "no_model"]
    complexity: int = 1
    repairs: tuple[Repair, ...] = ()
    run_ids: tuple[str, ...] = ()
    model_calls: int = 0
    tokens: int = 0
    cost_usd: float | None = 0.0


class PlanData(_Data):
    """A plan's fields. `Plan` adds the ways to save and print it."""

    task: _Task = ""
    steps: tuple[Step, ...] = Field(max_length=MAX_STEPS)
    name: str = Field(default="plan", min_length=1, max_length=200)
    budget: Budget = Budget()
    policies: tuple[Policy, ...] = ()
    concurrency: int | None = Field(default=None, ge=1)
    notes: Strings = ()
    unplanned: Strings = ()
    """Parts of the task that no step does. A plan that has any is not safe to run."""
    origin: Origin | None = None

    Step: ClassVar = Step

    if TYPE_CHECKING:

        def __init__(self, /, **fields: Any) -> None: ...

    @model_validator(mode="after")
    def _is_text(self) -> Self:
        if fault := json_fault({"task": self.task, "notes": [*self.notes, *self.unplanned]}):
            raise ValueError(fault)
        return self
