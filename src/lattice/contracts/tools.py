"""What a tool's author uses, and the protocol that every kind of tool meets."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Any, Generic, ParamSpec, Protocol, TypeVar, get_args, overload, runtime_checkable

from lattice.lir.errors import ConfigError, UsageError, suggest
from lattice.lir.program import EffectKind, Signature
from lattice.lir.values import Json

_P = ParamSpec("_P")
_R = TypeVar("_R")


class NothingDone(Exception):
    """Raised by a tool that failed without acting, so calling it again is safe."""


class BadArguments(NothingDone):
    """The arguments fit the schema but not the tool, so it was not called."""


class ToolError(Exception):
    """An adapter's account of a failed call. The message follows the tool's name.

    The code `rejected` says that the same call would fail again.
    """

    def __init__(
        self,
        code: str,
        message: str,
        *,
        nothing_done: bool = False,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(message)
        self.code = code
        self.nothing_done = nothing_done
        self.retry_after = retry_after


class NotSetUp(ConfigError):
    """The call did nothing, and no other would get through. Its run stops, to be resumed."""

    code = "not_set_up"


@dataclass(frozen=True, slots=True)
class ToolContext:
    """Passed to a tool that has a parameter of this type."""

    idempotency_key: str
    """The same for every attempt at one call, and different for any other call."""
    run_id: str
    step: str


@dataclass(frozen=True)
class Tool(Generic[_P, _R]):
    """A function with its name and effect. It can still be called as before."""

    function: Callable[_P, _R]
    name: str
    effect: EffectKind = "once"
    facts: bool = False

    def __call__(self, *args: _P.args, **kwargs: _P.kwargs) -> _R:
        return self.function(*args, **kwargs)


@overload
def tool(
    function: Callable[_P, _R],
    /,
    *,
    name: str | None = None,
    effect: EffectKind = "once",
    facts: bool = False,
) -> Tool[_P, _R]: ...
@overload
def tool(
    *, name: str | None = None, effect: EffectKind = "once", facts: bool = False
) -> Callable[[Callable[_P, _R]], Tool[_P, _R]]: ...
def tool(
    function: Any = None,
    /,
    *,
    name: str | None = None,
    effect: EffectKind = "once",
    facts: bool = False,
) -> Any:
    """Declare a function's effect: `read`, `idempotent`, or `once` (the default).

    With `facts`, its result is a record of its own, and never text that it was given.
    """
    if effect not in get_args(EffectKind):
        raise UsageError(f"`{effect}` is not an effect", fix=suggest(effect, get_args(EffectKind)))

    def declare(function: Callable[_P, _R]) -> Tool[_P, _R]:
        return Tool(function, name or function.__name__, effect, facts)

    return declare if function is None else declare(function)


@dataclass(frozen=True, slots=True)
class ToolResult:
    """The value that a call returned, and its cost if the tool knows it."""

    value: Json
    nanos: int | None = None
    """What the call cost. None is charged as the signature's maximum."""


@dataclass(frozen=True, slots=True)
class ToolIdentity:
    """What a tool really is, whatever it is named. The ledger records its calls under this."""

    target: str
    """What it calls: `python:MODULE:NAME`, or a hash of an address. It holds no secret."""
    code: str = ""
    """A hash of a function's body, by which it is recognised after it has been renamed."""
    variant: object = None
    """Tells apart tools that are set up side by side with one target, such as two closures."""


class BoundTool(Protocol):
    """A tool or an agent, ready to call. Any exception but `NotSetUp` fails that call."""

    @property
    def signature(self) -> Signature: ...

    @property
    def identity(self) -> ToolIdentity: ...

    async def call(self, args: dict[str, Json], context: ToolContext) -> ToolResult: ...


class HasFewConnections(ABC):
    """A tool whose calls queue for a connection."""

    @abstractmethod
    def connection(self) -> AbstractAsyncContextManager[None]:
        """Wait until a call could begin at once, and keep that place while it is made.

        The driver enters this before it records the call, so one that is only queued is in no doubt
        after a kill, and its time-out has not begun.
        """


@runtime_checkable
class Probed(Protocol):
    """A tool or a trigger's source that `lattice doctor` can try."""

    async def probe(self) -> str:
        """Go as far as is possible with no effect, and say what works. Raise if it does not."""


class SendsMail(ABC):
    """A tool that is told whom a run must not write to, lest it answer an automatic mail."""

    @abstractmethod
    async def call(
        self, args: dict[str, Json], context: ToolContext, barred: Mapping[str, str] | None = None
    ) -> ToolResult:
        """Send a mail, unless it is to an address in `barred`, which gives the reason for each."""
