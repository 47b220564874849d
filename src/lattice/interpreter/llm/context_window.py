"""Fits a request into the node's limit and the model's context, with no tokenizer.

Size is measured in three ways. Bytes are an upper bound on tokens, which budgets rely on. An
estimate is compared with the context. Words are a lower bound, which reveals that a server silently
cut the prompt.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from lattice.contracts.models import ModelReply, ModelRequest
from lattice.interpreter.llm import prompts
from lattice.interpreter.llm.question import Question, RepairPacket, Shot
from lattice.lir.schema import Schema
from lattice.lir.values import compact

_TEMPLATE_TOKENS = 48
_MESSAGE_TOKENS = 8
_PACKET_TOKENS = 100
_TERSE_RULE_CHARS = (120, 40)
_SMALLEST_CONTEXT = 128
_LONG_PROMPT = 512

_LIKELY_TOKEN = re.compile(r"[A-Za-z]{1,7}|[\u00c0-\u07ff]{1,2}|\S|\n")
_CERTAIN_TOKEN = re.compile(r"\w{1,24}")


@dataclass(frozen=True, slots=True)
class PromptLimits:
    """The limits on the size of a request and its reply."""

    input_tokens: int
    output_tokens: int
    context_tokens: int | None = None
    prompt_bytes: int | None = None
    """The longest prompt that a model with an unknown context has been seen to accept."""

    def fit(
        self,
        question: Question,
        shots: Sequence[Shot],
        schema: Schema | None,
        packet: RepairPacket | None = None,
        style: prompts.Style = "plain",
    ) -> ModelRequest | str:
        """Return the fullest request that fits, or else a message that says why none does.

        Examples are dropped first, then advice and the repair packet's detail. The input is never
        cut.
        """
        fault, spare = "", 0 if packet or style == "reworded" else _PACKET_TOKENS
        for kept, brief, wording in _shrinking_prompts(shots, packet, style):
            messages = prompts.render(question, kept, brief, wording)
            request = question.request(messages, self.output_tokens, schema)
            request = replace(request, nearest_examples=sum(each.is_nearest for each in kept))
            if not kept and not brief:
                request = question.without_examples(request)
            if wording != "plain":  # There is no room for a model's own wording either.
                request = replace(request, instruction=None)
            fitted = self._fitted(request, spare)
            if isinstance(fitted, ModelRequest):
                return fitted
            fault = fitted
        return fault

    def _fitted(self, request: ModelRequest, spare: int) -> ModelRequest | str:
        most = most_tokens(request)
        if most > self.input_tokens:
            return (
                f"the request may take {most:,} tokens (one for each byte), and "
                f"`max_input_tokens` allows {self.input_tokens:,}; raise it, or shorten the input"
            )
        if self.prompt_bytes is not None and prompt_bytes(request) > self.prompt_bytes:
            return "the request is longer than the model's context"
        context = self.context_tokens
        if context is None or most + spare + request.max_tokens <= context:
            return request
        likely = _count(_LIKELY_TOKEN, request) + _framing(request)
        if likely + spare + min(request.max_tokens, context // 8) > context:
            return (
                f"the request takes about {likely:,} tokens, which leaves no room for an answer "
                f"in the model's context of {context:,}"
            )
        return replace(request, max_tokens=min(request.max_tokens, context - likely))


def _shrinking_prompts(
    shots: Sequence[Shot], packet: RepairPacket | None, style: prompts.Style
) -> Iterator[tuple[Sequence[Shot], RepairPacket | None, prompts.Style]]:
    for dropped in range(len(shots) + 1):
        yield shots[dropped:], packet, style
    if packet:
        first = packet.complaints[0]
        yield (), replace(packet, complaints=(first,)), style
        yield (), replace(packet, complaints=(first,)), "terse"
        for length in _TERSE_RULE_CHARS:
            brief = first._replace(value="", rule=first.rule[:length])
            yield (), replace(packet, complaints=(brief,)), "terse"
    if style == "plain":  # No first request is smaller than this, so a repair always fits.
        yield (), None, "terse"


def most_tokens(request: ModelRequest) -> int:
    """Bound a request's input tokens from above, counting the schema as providers do."""
    schema = "" if request.schema is None else compact(request.schema)
    return prompt_bytes(request) + len(schema.encode()) + _framing(request)


def prompt_bytes(request: ModelRequest) -> int:
    return sum(len(message.content.encode()) for message in request.messages)


def was_cut(request: ModelRequest, reply: ModelReply) -> bool:
    """Say whether the server's own count shows that it dropped some of the prompt."""
    counted = reply.input_tokens
    # No context is as small as that: such a count is a placeholder.
    if counted is None or counted < _SMALLEST_CONTEXT or counted >= (size := prompt_bytes(request)):
        return False
    if counted >= _LONG_PROMPT and counted.bit_count() == 1:  # Contexts come in powers of two.
        return counted < _count(_LIKELY_TOKEN, request)
    fewest = min(_count(_CERTAIN_TOKEN, request), size // 5)
    return fewest > max(counted, _LONG_PROMPT)


def _count(token: re.Pattern[str], request: ModelRequest) -> int:
    return sum(len(token.findall(message.content)) for message in request.messages)


def _framing(request: ModelRequest) -> int:
    return _TEMPLATE_TOKENS + _MESSAGE_TOKENS * len(request.messages)
