"""Reads a chat completion. The SDK validates nothing, and a 200 may hold anything."""

import math
import re
from typing import Any

from pydantic import BaseModel, Field, NonNegativeInt, ValidationError, field_validator

from lattice.contracts.models import ModelError, ModelReply

# A key is matched too, so that the search never starts inside one.
_KEY_OR_VALUE = re.compile(rb'"((?:[^"\\]|\\.)*+")(\s*+:)?|([\w.+-]+|\[\s*+\])')
_TIE = 0.1


class _Alternative(BaseModel):
    logprob: float


class _Token(_Alternative):
    token: str
    utf8: list[int] | None = Field(default=None, alias="bytes")
    top_logprobs: list[_Alternative] | None = None

    def encoded(self) -> bytes:
        return bytes(self.utf8) if self.utf8 else self.token.encode()


class _Logprobs(BaseModel):
    content: list[_Token]


class _Message(BaseModel):
    content: str | None = None
    refusal: str | None = None

    @field_validator("content", mode="before")
    @classmethod
    def _join_text_parts(cls, content: object) -> object:
        """Some servers send a list of parts, in which thinking has a type of its own."""
        if not isinstance(content, list):
            return content
        parts = [part for part in content if isinstance(part, dict) and part.get("type") == "text"]
        return "".join(str(part.get("text") or "") for part in parts)


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None
    logprobs: _Logprobs | object = Field(default=None, union_mode="left_to_right")


class _Details(BaseModel):
    cached_tokens: NonNegativeInt | None = None
    cache_write_tokens: NonNegativeInt | None = None
    reasoning_tokens: NonNegativeInt | None = None


class _Usage(BaseModel):
    prompt_tokens: NonNegativeInt
    completion_tokens: NonNegativeInt
    total_tokens: NonNegativeInt | None = None
    prompt_tokens_details: _Details | None = None
    completion_tokens_details: _Details | None = None
    cache_creation_input_tokens: NonNegativeInt | None = None

    def counts(self) -> dict[str, Any]:
        read = self.prompt_tokens_details or _Details()
        written = self.completion_tokens_details or _Details()
        # Some servers bill reasoning, but leave it out of every count except the total.
        output = max(self.completion_tokens, (self.total_tokens or 0) - self.prompt_tokens)
        return {
            "input_tokens": self.prompt_tokens,
            "output_tokens": output,
            "cached_tokens": read.cached_tokens or 0,
            "cache_write_tokens": read.cache_write_tokens or self.cache_creation_input_tokens or 0,
            "reasoning_tokens": written.reasoning_tokens or output - self.completion_tokens,
        }


class _Named(BaseModel):
    id: Any = None
    model: Any = None

    def names(self) -> dict[str, Any]:
        given = {"response_id": self.id, "response_model": self.model}
        return {field: name for field, name in given.items() if name and isinstance(name, str)}


class _Completion(_Named):
    choices: list[_Choice] = Field(min_length=1)
    # Odd usage or log-probabilities are no reason to lose an answer.
    usage: _Usage | object = Field(default=None, union_mode="left_to_right")


class _Increment(_Choice):
    message: _Message = Field(default_factory=_Message, alias="delta")


class _Chunk(_Named):
    choices: list[_Increment] | None = None
    usage: _Usage | object = Field(default=None, union_mode="left_to_right")
    error: Any = None


class ChatStream:
    """Folds a stream's chunks into the reply that would have come whole."""

    def __init__(self, *, is_json: bool) -> None:
        self._finish_reason: str | None = None
        self._names: dict[str, Any] = {}
        self._is_json = is_json
        self._text: list[str] = []
        self._refusal: list[str] = []
        self._tokens: list[_Token] = []
        self._usage: _Usage | None = None

    def add(self, data: str) -> str:
        """Take one chunk, and return the text that it adds."""
        try:
            chunk = _Chunk.model_validate_json("{}" if data.strip() in ("", "[DONE]") else data)
        except ValidationError:
            raise ModelError("unavailable", "the server's stream is not of chat chunks") from None
        if chunk.error:
            raise ModelError("unavailable", "the server gave up part-way through its answer")
        if isinstance(chunk.usage, _Usage):
            self._usage = chunk.usage
        self._names = self._names or chunk.names()
        if not chunk.choices:
            return ""
        choice = chunk.choices[0]
        self._finish_reason = choice.finish_reason or self._finish_reason
        self._text.append(choice.message.content or "")
        self._refusal.append(choice.message.refusal or "")
        if isinstance(choice.logprobs, _Logprobs):
            self._tokens += choice.logprobs.content
        return self._text[-1]

    def reply(self) -> ModelReply:
        if self._finish_reason is None:
            raise ModelError("unavailable", "the server's stream ended before its answer did")
        message = _Message(content="".join(self._text), refusal="".join(self._refusal))
        logprobs = _Logprobs(content=self._tokens)
        choice = _Choice(message=message, finish_reason=self._finish_reason, logprobs=logprobs)
        return _reply(choice, self._usage, self._names, self._is_json)


def read_reply(body: bytes | str, *, is_json: bool) -> ModelReply:
    try:
        completion = _Completion.model_validate_json(body)
    except ValidationError:
        raise ModelError("unavailable", "the server's answer is not a chat completion") from None
    return _reply(completion.choices[0], completion.usage, completion.names(), is_json)


def _reply(choice: _Choice, usage: object, names: dict[str, Any], is_json: bool) -> ModelReply:
    if choice.finish_reason in ("error", "abort"):
        raise ModelError("unavailable", "the server gave up part-way through its answer")
    text = choice.message.refusal or choice.message.content or ""
    is_refusal = bool(choice.message.refusal) or choice.finish_reason == "content_filter"
    tokens = choice.logprobs.content if isinstance(choice.logprobs, _Logprobs) else []
    return ModelReply(
        text,
        "refused" if is_refusal else "truncated" if choice.finish_reason == "length" else "stop",
        confidence=_confidence(text.strip().encode(), tokens, is_json),
        **names,
        # No prompt is empty, so a count of zero is a placeholder.
        **(usage.counts() if isinstance(usage, _Usage) and usage.prompt_tokens else {}),
    )


def _confidence(text: bytes, tokens: list[_Token], is_json: bool) -> float | None:
    """Return the probability of the least likely JSON value or, for prose, of the mean token."""
    pieces = [token.encoded() for token in tokens]
    offset = b"".join(pieces).rfind(text)  # The tokens may include a fence that the text lacks.
    if not text or offset < 0:
        return None
    owners = [index for index, piece in enumerate(pieces) for _ in piece][offset:]
    spans = [(0, len(text))]
    if is_json:
        found = _KEY_OR_VALUE.finditer(text)
        spans = [each.span(1 if each[1] else 3) for each in found if not each[2]] or spans
    values = [[tokens[index] for index in dict.fromkeys(owners[a:b])] for a, b in spans]
    if any(_was_forced(token) for value in values for token in value):
        return None
    least = min(sum(token.logprob for token in value) for value in values)
    logprob = least if is_json else least / len(values[0])
    return None if math.isnan(logprob) else math.exp(min(logprob, 0.0))


def _was_forced(token: _Token) -> bool:
    """Say whether the server's grammar forced a token, whose score then means little."""
    return any(other.logprob > token.logprob + _TIE for other in token.top_logprobs or ())
