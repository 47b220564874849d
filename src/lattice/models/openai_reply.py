"""Reads a chat completion. The SDK validates nothing, and a 200 may hold anything."""

import math
import re

from pydantic import BaseModel, Field, NonNegativeInt, ValidationError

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


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None
    logprobs: _Logprobs | object = Field(default=None, union_mode="left_to_right")


class _Cached(BaseModel):
    cached_tokens: NonNegativeInt | None = None


class _Usage(BaseModel):
    prompt_tokens: NonNegativeInt
    completion_tokens: NonNegativeInt
    prompt_tokens_details: _Cached | None = None


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    # Odd usage or log-probabilities are no reason to lose an answer.
    usage: _Usage | object = Field(default=None, union_mode="left_to_right")


def read_reply(body: bytes, *, is_json: bool) -> ModelReply:
    try:
        completion = _Completion.model_validate_json(body)
    except ValidationError:
        raise ModelError("unavailable", "the server's answer is not a chat completion") from None
    choice = completion.choices[0]
    if choice.finish_reason in ("error", "abort"):
        raise ModelError("unavailable", "the server gave up part-way through its answer")
    text = choice.message.refusal or choice.message.content or ""
    is_refusal = bool(choice.message.refusal) or choice.finish_reason == "content_filter"
    usage = completion.usage if isinstance(completion.usage, _Usage) else None
    cached = usage and usage.prompt_tokens_details
    tokens = choice.logprobs.content if isinstance(choice.logprobs, _Logprobs) else []
    return ModelReply(
        text,
        "refused" if is_refusal else "truncated" if choice.finish_reason == "length" else "stop",
        input_tokens=usage.prompt_tokens if usage else None,
        output_tokens=usage.completion_tokens if usage else None,
        cached_tokens=(cached.cached_tokens or 0) if cached else 0,
        confidence=_confidence(text.strip().encode(), tokens, is_json),
    )


def _confidence(text: bytes, tokens: list[_Token], is_json: bool) -> float | None:
    """The probability of the least likely JSON value; for prose, of the average token."""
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
    """Servers score a token before their grammar applies, so a forced one's score means little."""
    return any(other.logprob > token.logprob + _TIE for other in token.top_logprobs or ())
