"""Anthropic's Messages API."""

from typing import Any, Literal, TypeVar

from pydantic import BaseModel, Field, NonNegativeInt, ValidationError

from lattice.contracts.models import ModelError, ModelReply, ModelRequest
from lattice.lir.schema import Schema
from lattice.lir.values import Json
from lattice.models.hosted import ROOM_TO_THINK, Body, HostedModel
from lattice.models.rejections import Rejection
from lattice.models.streams import events_of, is_stream, relay
from lattice.models.subsets import anthropic_formats

_T = TypeVar("_T", bound=BaseModel)

_LONGEST_UNSTREAMED = 20_000
"""The SDK refuses to wait for a reply of many more tokens than this."""
_SMALLEST_CACHED_BYTES = 4_096

_FINISHES: dict[str | None, Literal["stop", "truncated", "refused"]] = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "max_tokens": "truncated",
    "model_context_window_exceeded": "truncated",
    "refusal": "refused",
}
"""After any other, such as `schema_enforcement_failed`, the text is not an answer."""


class AnthropicModel(HostedModel):
    """A model behind Anthropic's Messages API."""

    provider = "anthropic"
    sdk = "anthropic"
    own_host = "api.anthropic.com"
    usual_key = "ANTHROPIC_API_KEY"
    url_variable = "ANTHROPIC_BASE_URL"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._may_stop_thinking = self.options.keys().isdisjoint({"thinking", "output_config"})

    def _connect(self, sdk: Any, key: str) -> Any:
        address = self._address
        url = address["base_url"]
        client = sdk.AsyncAnthropic(
            api_key=key or "none",
            base_url=url and url.rstrip("/").removesuffix("/v1"),
            default_query=address["default_query"],
            max_retries=0,
            open_telemetry=False,
            http_client=sdk.DefaultAsyncHttpxClient(follow_redirects=False),
        )
        if not self._is_own:  # ANTHROPIC_CUSTOM_HEADERS may hold a key.
            client._custom_headers = {}
        self._create = client.messages.with_streaming_response.create
        return client

    def _formats(self, schema: Schema) -> list[Json]:
        return anthropic_formats(schema)

    def _body(self, request: ModelRequest, reply_format: Json) -> Body:
        turns = [each for each in request.messages if each.role != "system"]
        body: Body = {
            "model": self.model,
            "max_tokens": request.max_tokens,
            # An empty turn is refused.
            "messages": [
                {"role": each.role, "content": each.content if each.content.strip() else "(empty)"}
                for each in turns
            ],
        }
        if system := "\n\n".join(m.content for m in request.messages if m.role == "system"):
            body["system"] = self._cached(system)
        if reply_format:
            body["output_config"] = {"format": reply_format}
        if request.on_text or request.max_tokens > _LONGEST_UNSTREAMED:
            body["stream"] = True
        if self._may_stop_thinking and request.max_tokens < ROOM_TO_THINK:
            body["thinking"] = {"type": "disabled"}
        return body

    def _adapts_to(self, rejection: Rejection, sent: Body) -> bool:
        if is_refused := "thinking" in sent and rejection.is_about_thinking:
            self._may_stop_thinking = False
        return is_refused

    def _cached(self, system: str) -> Json:
        """Mark the system prompt for caching, but only where the price of that is counted."""
        is_counted = self._tariff is None or self._tariff.prices_cache_writes
        if len(system.encode()) < _SMALLEST_CACHED_BYTES or not is_counted:
            return system
        return [{"type": "text", "text": system, "cache_control": {"type": "ephemeral"}}]

    async def _send(self, body: Body, request: ModelRequest) -> ModelReply:
        import anthropic
        import httpx2

        options = dict(self.options)
        if isinstance(given := options.get("output_config"), dict):
            options["output_config"] = given | body.get("output_config", {})
        try:
            async with self._create(**body, extra_body=options) as response:
                if not is_stream(response.http_response):
                    return _parsed(_Message, await response.read()).reply()
                events = events_of(response.http_response, anthropic.APIConnectionError)
                return await relay(events, _MessageStream(), request)
        except (anthropic.APIConnectionError, httpx2.RequestError) as error:
            raise self._lost(error) from None
        except anthropic.APIStatusError as error:
            said = error.response.text if error.response.is_stream_consumed else error.message
            raise Rejection(error.status_code, said, error.response.headers) from None


class _OutputDetails(BaseModel):
    thinking_tokens: NonNegativeInt | None = None


class _Usage(BaseModel):
    input_tokens: NonNegativeInt | None = None
    """Leaves out what was read from the cache, or written to it."""
    cache_read_input_tokens: NonNegativeInt | None = None
    cache_creation_input_tokens: NonNegativeInt | None = None
    output_tokens: NonNegativeInt | None = None
    output_tokens_details: _OutputDetails | None = None


class _Block(BaseModel):
    """A block of content, or a change to the message. Thinking has no `text`."""

    text: str = ""
    stop_reason: str | None = None


class _Message(BaseModel):
    id: str | None = None
    model: str | None = None
    content: list[_Block]
    stop_reason: str | None = None
    usage: _Usage | object = Field(default=None, union_mode="left_to_right")

    def reply(self) -> ModelReply:
        if self.stop_reason not in _FINISHES:
            why = (self.stop_reason or "no reason was given")[:40]
            raise ModelError("unavailable", f"the server stopped before its answer did ({why})")
        usage = self.usage if isinstance(self.usage, _Usage) else _Usage()
        read, written = usage.cache_read_input_tokens or 0, usage.cache_creation_input_tokens or 0
        fresh = usage.input_tokens
        return ModelReply(
            "".join(block.text for block in self.content),
            _FINISHES[self.stop_reason],
            input_tokens=None if fresh is None else fresh + read + written or None,
            output_tokens=usage.output_tokens,
            cached_tokens=read,
            cache_write_tokens=written,
            reasoning_tokens=(usage.output_tokens_details or _OutputDetails()).thinking_tokens or 0,
            response_id=self.id,
            response_model=self.model,
        )


class _Event(BaseModel):
    type: str
    message: _Message | None = None
    content_block: _Block | None = None
    delta: _Block | None = None
    usage: _Usage | None = None
    error: dict[str, Any] = {}


class _MessageStream:
    """Folds a stream's events into the reply that would have come whole."""

    def __init__(self) -> None:
        self._message = _Message(content=[])
        self._usage = _Usage()

    def add(self, data: str) -> str:
        event = _parsed(_Event, data)
        if event.type == "error":
            is_busy = event.error.get("type") in ("overloaded_error", "rate_limit_error")
            problem = "was overloaded" if is_busy else "gave up"
            message = f"the server {problem} part-way through its answer"
            raise ModelError("unavailable", message, throttled=is_busy)
        if event.message:
            self._message.id, self._message.model = event.message.id, event.message.model
        if event.message and isinstance(usage := event.message.usage, _Usage):
            self._usage = usage.model_copy(update={"output_tokens": None})  # It is yet to write.
        if event.usage:  # These counts are totals so far.
            known = {name: count for name, count in event.usage if count is not None}
            self._usage = self._usage.model_copy(update=known)
        if (block := event.delta or event.content_block) is None:
            return ""
        self._message.content.append(block)
        self._message.stop_reason = block.stop_reason or self._message.stop_reason
        return block.text

    def reply(self) -> ModelReply:
        self._message.usage = self._usage
        return self._message.reply()


def _parsed(kind: type[_T], data: bytes | str) -> _T:
    try:
        return kind.model_validate_json(data)
    except ValidationError:
        raise ModelError("unavailable", "the server's answer is not a message") from None
