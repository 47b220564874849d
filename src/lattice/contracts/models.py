"""The protocol that every language model meets, built in or a user's own."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, fields
from typing import Literal, Protocol

from lattice.contracts.heads import LONG_LIST
from lattice.lir.errors import LatticeError
from lattice.lir.ladder import DEFAULT_MIN_CONFIDENCE
from lattice.lir.schema import Schema


@dataclass(frozen=True, slots=True)
class Message:
    """One message of a chat prompt."""

    role: Literal["system", "user", "assistant"]
    content: str


@dataclass(frozen=True, slots=True)
class ModelRequest:
    """One narrow blank to fill. A model constrains what it can; the runtime validates it all."""

    node: str
    messages: tuple[Message, ...]
    max_tokens: int
    schema: Schema | None = None
    """The reply's shape: a JSON object with no `$ref`. None asks for plain text."""
    source: str = ""
    """The text that quoted fields are copied from."""
    locale: str | None = None
    """How that text writes numbers and dates, where the node says."""
    on_text: Callable[[str], Awaitable[None]] | None = field(default=None, compare=False)
    """Set while somebody listens. A model that can stream awaits it with each piece of its text."""
    labels: tuple[str, ...] = ()
    """Set where the reply is one of a few labels, and no example is shown."""
    is_prompt_fixed: bool = False
    """With `labels`: only the last message differs from row to row, and it is the row's text."""
    nearest_examples: int = 0
    """How many of the examples, counted from the last, were picked for this row."""
    instruction: str | None = None
    """Set for an extraction with no examples and the same task in every row, so that a model may
    word the prompt in its own way."""


@dataclass(frozen=True, slots=True)
class ModelReply:
    """A model's reply: its text, why it ended, and what it used."""

    text: str
    finish: Literal["stop", "truncated", "refused"] = "stop"
    input_tokens: int | None = None
    """Cached tokens included. None where the server did not say."""
    output_tokens: int | None = None
    """Reasoning tokens included."""
    cached_tokens: int = 0
    """Input tokens that were read from a cache."""
    confidence: float | None = None
    """From 0 to 1, where the model can tell."""
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0
    cost_usd: float | None = None
    """What the call cost. With None, its tokens are charged at the profile's prices."""
    response_id: str | None = None
    response_model: str | None = None
    """The server's own names for this reply, and for the version of the model that gave it."""
    field_confidences: dict[str, float] | None = None
    """The chance that each top-level field is right, where the model can tell."""

    @property
    def is_all_thinking(self) -> bool:
        """Whether the token limit was reached before any of the answer was written."""
        return self.finish == "truncated" and not self.text.strip()


@dataclass(frozen=True, slots=True)
class ModelProfile:
    """What is known of a model without loading it."""

    name: str
    """Two classes bound to one name are the same model."""
    context_tokens: int | None = None
    usd_per_mtok: tuple[float, float] | None = None
    """The highest input and output prices; budgets reserve by them. None is unknown, not free."""
    concurrency: int = 8
    """How many requests it is sent at once."""
    is_embedded: bool = False
    """Marks a model like the `local:` ones. The engine reads it through `capabilities_of`."""
    provider: str | None = None
    model_id: str | None = None
    """What its provider calls it."""


@dataclass(frozen=True, slots=True)
class BoundProfile(ModelProfile):
    """A model's profile, with the limits that the runtime holds it to.

    They are journaled with it, so a run replays by the limits that it ran under.
    """

    min_confidence: float = 0.0
    """Below this its answer is unsure, unless the node sets a threshold of its own."""
    max_options: int | None = None
    """An LLM_CHOOSE with more items than this ranks them before it asks the model."""
    reads_documents: bool = True
    """Otherwise the field ranker reads a document in its place, even with no examples."""


@dataclass(frozen=True, slots=True)
class Capabilities:
    """What the engine may assume of a model. Each decision reads the one that it depends on."""

    beats_head: bool
    """It is right more often than an unsure head, so it may overrule and teach one."""
    does_arithmetic: bool
    """Told that a sum fails, it can find the wrong number itself."""
    is_deterministic: bool
    """The same request always gets the same reply, so sending it again is pointless."""
    enforces_context: bool
    """A call never uses more tokens than the profile's `context_tokens`."""
    runs_in_process: bool
    """It needs the `local` extra, and each call takes seconds of this machine's time."""


_EMBEDDED = Capabilities(
    beats_head=False,
    does_arithmetic=False,
    is_deterministic=True,
    enforces_context=True,
    runs_in_process=True,
)
_HOSTED = Capabilities(
    beats_head=True,
    does_arithmetic=True,
    is_deterministic=False,
    enforces_context=False,
    runs_in_process=False,
)


def capabilities_of(profile: ModelProfile) -> Capabilities:
    """Derive a model's capabilities from its profile, which is all that a journal stores."""
    return _EMBEDDED if profile.is_embedded else _HOSTED


MADE_UP_CONFIDENCE = 0.001
"""The most confidence that an embedded model gives a reply in which it has made a value up."""

MOST_OPTIONS = 200
"""No model is shown more of an LLM_CHOOSE's items than this, unless `learned` is false."""


def with_default_limits(profile: ModelProfile) -> BoundProfile:
    """Add the limits that suit this kind of model."""
    known = {each.name: getattr(profile, each.name) for each in fields(ModelProfile)}
    if profile.is_embedded:
        return BoundProfile(
            **known,
            min_confidence=DEFAULT_MIN_CONFIDENCE,
            max_options=LONG_LIST,
            reads_documents=False,
        )
    return BoundProfile(**known, max_options=MOST_OPTIONS)


def call_tokens(profile: ModelProfile) -> int | None:
    """Return the most tokens that one call of a free model can use, or None if that is unknown."""
    is_free = profile.usd_per_mtok == (0, 0)
    return profile.context_tokens if is_free and capabilities_of(profile).enforces_context else None


class ModelError(LatticeError):
    """A call that gave no reply. `code` is the cause that `escalate` can match.

    A fault that no row could get past, such as a bad key, is a `ConfigError` instead.
    """

    def __init__(
        self,
        cause: Literal["unavailable", "too_long", "refused"],
        message: str,
        *,
        retry_after: float | None = None,
        billed: bool = True,
        throttled: bool = False,
    ) -> None:
        super().__init__(message, code=cause)
        self.retry_after = retry_after
        self.billed = billed
        """False only where the provider certainly did no work."""
        self.throttled = throttled or retry_after is not None
        """The provider wants fewer requests, so every call to this model slows down."""


class Model(Protocol):
    """The protocol of a language model: a `profile`, and `complete`.

    A model may also define two async methods that take no argument. `prepare` is called before each
    call, outside its time-out, and `aclose` on closing.
    """

    @property
    def profile(self) -> ModelProfile: ...

    async def complete(self, request: ModelRequest) -> ModelReply:
        """Make one attempt, with no retry of its own."""
        ...
