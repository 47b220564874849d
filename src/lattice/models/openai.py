"""OpenAI, Ollama, and any other server that speaks chat completions."""

import os
import re
from typing import Any, ClassVar

from lattice.contracts.models import ModelReply, ModelRequest
from lattice.lir.schema import Schema
from lattice.lir.values import Json
from lattice.models.hosted import ROOM_TO_THINK, Body, HostedModel
from lattice.models.openai_reply import ChatStream, read_reply
from lattice.models.rejections import Rejection
from lattice.models.streams import events_of, is_stream, relay
from lattice.models.subsets import openai_formats

_OPTIONAL: tuple[Body, ...] = (
    {"temperature": 0},
    {"logprobs": True, "top_logprobs": 1},
    # A stream with no usage would be charged in full, so it is both settings or neither.
    {"stream": True, "stream_options": {"include_usage": True}},
)
"""Settings that some models refuse. A refusal that names one drops its group."""

_EFFORTS = ("none", "minimal", "low")
"""Models differ in the least reasoning that they accept."""

_STREAMING = re.compile(r"\bstream", re.IGNORECASE)

_OLLAMA_PORT = 11434
_OLLAMA_CONTEXT = 4096


class ChatModel(HostedModel):
    """Builds chat completion requests, and learns which of their settings a server refuses."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._limit_name = "max_tokens"  # Ollama silently ignores the newer name.
        self._refused: set[str] = set()
        self._refused_efforts: set[str] = set()
        self._may_think = False
        """Whether to send `reasoning_effort`, which an unknown server might not take."""

    async def complete(self, request: ModelRequest) -> ModelReply:
        reply = await super().complete(request)
        self._may_think = self._may_think or reply.is_all_thinking
        return reply

    def _formats(self, schema: Schema) -> list[Json]:
        return openai_formats(schema)

    def _body(self, request: ModelRequest, reply_format: Json) -> Body:
        body: Body = {
            "model": self.model,
            "messages": [{"role": each.role, "content": each.content} for each in request.messages],
            self._limit_name: request.max_tokens,
        }
        for group in _OPTIONAL:
            is_due = self._refused.isdisjoint(group) and group.keys().isdisjoint(self.options)
            if is_due and (request.on_text or "stream" not in group):
                body |= group
        efforts = [each for each in _EFFORTS if each not in self._refused_efforts]
        is_chosen = any("reasoning" in name or "think" in name for name in self.options)
        if self._may_think and efforts and not is_chosen and request.max_tokens < ROOM_TO_THINK:
            body["reasoning_effort"] = efforts[0]
        return body | ({"response_format": reply_format} if reply_format else {})

    def _adapts_to(self, rejection: Rejection, sent: Body) -> bool:
        named = {n for group in _OPTIONAL for n in group if n in sent and rejection.names(n)}
        if "reasoning_effort" in sent and rejection.is_about_thinking and not named:
            self._refused_efforts.add(sent["reasoning_effort"])
            return True
        if rejection.status not in (400, 403, 422, 501) or rejection.meaning == "too_long":
            return False
        if "max_tokens" in sent and rejection.names("max_completion_tokens"):
            self._limit_name = "max_completion_tokens"
            return True
        if "schema" in rejection.said:  # Its own field may be called `temperature`.
            return False
        if "stream" in sent and _STREAMING.search(rejection.said):
            named.add("stream")
        self._refused |= named
        return bool(named)


class OpenAIModel(ChatModel):
    """A model behind OpenAI's API, or a server that is compatible with it."""

    provider = "openai"
    sdk = "openai"
    own_host: ClassVar[str | None] = "api.openai.com"
    usual_key: ClassVar[str | None] = "OPENAI_API_KEY"
    url_variable = "OPENAI_BASE_URL"

    def _connect(self, sdk: Any, key: str) -> Any:
        client = sdk.AsyncOpenAI(
            api_key=key or "none",
            **self._address,
            max_retries=0,
            http_client=sdk.DefaultAsyncHttpxClient(follow_redirects=False),
        )
        if not self._is_own:  # OPENAI_CUSTOM_HEADERS may hold a key.
            client._custom_headers = {}
        if client.base_url.host == self.own_host:
            self._limit_name, self._may_think = "max_completion_tokens", True
        else:
            client.organization = client.project = None
        self._create = client.chat.completions.with_streaming_response.create
        return client

    async def _send(self, body: Body, request: ModelRequest) -> ModelReply:
        import httpx2
        import openai

        is_json = bool(request.schema)
        try:
            async with self._create(**body, extra_body=dict(self.options)) as response:
                if not is_stream(response.http_response):
                    return read_reply(await response.read(), is_json=is_json)
                chunks = events_of(response.http_response, openai.APIConnectionError)
                return await relay(chunks, ChatStream(is_json=is_json), request)
        except (openai.APIConnectionError, httpx2.RequestError) as error:
            raise self._lost(error) from None
        except openai.APIStatusError as error:
            said = error.response.text if error.response.is_stream_consumed else error.message
            raise Rejection(error.status_code, said, error.response.headers) from None

    def _fix_for_no_model(self) -> str:
        return "check the model's name, and its `base_url` (most end in /v1)"


class OllamaModel(OpenAIModel):
    """A model behind Ollama.

    That cuts a long prompt silently, so its default context is assumed.
    """

    provider = "ollama"
    own_host = None
    usual_key = None

    def __post_init__(self) -> None:
        self.base_url = _ollama_url(self.base_url or os.environ.get("OLLAMA_HOST") or "127.0.0.1")
        self.context_tokens = self.context_tokens or _OLLAMA_CONTEXT
        super().__post_init__()
        self._may_think = True

    def _fix_for_no_model(self) -> str:
        return f"run: ollama pull {self.model}"


def _ollama_url(host: str) -> str:
    """Make the API's URL from `host`, `host:port` or a URL, with or without its /v1."""
    if "://" not in host:
        has_port = ":" in host.rpartition("]")[2]
        host = f"http://{host}" if has_port else f"http://{host}:{_OLLAMA_PORT}"
    return host.rstrip("/").removesuffix("/v1") + "/v1"
