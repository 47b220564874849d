"""A loaded model, which answers requests."""

import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from lattice.contracts.heads import ModelView
from lattice.contracts.models import Message, ModelError, ModelReply, ModelRequest
from lattice.models.local.batching import ForwardBatcher
from lattice.models.local.chat_format import ChatFormat
from lattice.models.local.decoder import Decoder
from lattice.models.local.files import fingerprint
from lattice.models.local.hidden_states import last_token_state, remove_stale_states
from lattice.models.local.label_bias import EVERYDAY_TEXTS, EverydayScores, Logs, corrected
from lattice.models.local.labels import label_logs, reply_with
from lattice.models.local.prefix_cache import PrefixCache, TokenizedPrompt, can_rewind
from lattice.models.local.quotes import QuoteCandidates
from lattice.models.local.scalars import write_text
from lattice.models.local.server import SLOTS, Forecast, LlamaServer, ServerSettings
from lattice.models.local.slot_filling import EVERYDAY_VALUES, SlotTask
from lattice.models.local.token_writer import OutOfTokens, TokenWriter
from lattice.util.cache import cache_folder, cache_key
from lattice.util.permissions import private_folder

_SPARE_TOKENS = 4
_LABEL_TOKENS = 32

_Write: TypeAlias = Callable[[TokenWriter], Awaitable[tuple[str, dict[str, float]]]]
_AfterPass: TypeAlias = Callable[[int], Awaitable[None]] | None


class LoadedModel:
    """A running llama.cpp server, with the batching and prefix cache that its replies share."""

    def __init__(
        self,
        server: LlamaServer,
        chat: ChatFormat,
        passes: ForwardBatcher,
        saved: Path,
        model: object,
    ) -> None:
        self.server = server
        self.chat = chat
        self._passes = passes
        self._saved = saved
        self._everyday = EverydayScores(saved, model)

    @classmethod
    async def open(cls, file: Path, settings: ServerSettings, concurrency: int) -> Self:
        saved = private_folder(cache_folder() / "prefixes")
        remove_stale_states(saved)
        width, rewinds = min(concurrency, SLOTS), can_rewind(file)
        if not rewinds:  # A spare slot would be of no use, and a recurrent state is large.
            settings = replace(settings, slots=width)
        server = await LlamaServer.start(file, saved, settings)
        chat, model = ChatFormat(server), fingerprint(file)
        prefixes = PrefixCache(server, chat, saved, model, rewinds=rewinds)
        return cls(server, chat, ForwardBatcher(server, prefixes, width), saved, model)

    async def read(self, system: str, labels: Sequence[str], text: str) -> ModelView:
        """Evaluate a classification up to its label, and return the state and labels' chances."""
        messages = (Message("system", system), Message("user", text))
        request = ModelRequest(
            cache_key(system), messages, _LABEL_TOKENS, source=text, labels=tuple(labels)
        )
        states: list[NDArray[np.float16]] = []

        async def keep_state(slot: int) -> None:
            if not states:
                states.append(await last_token_state(self.server, slot, self._saved))

        logs = await self._label_logs(request, keep_state)
        return ModelView(states[0], logs)

    async def complete(self, request: ModelRequest) -> ModelReply:
        write: _Write
        if slots := SlotTask.of(request):
            prompt, room = await self._prompt(slots.about(request.source), is_open=True)
            write = partial(_write_slots, slots, await self._everyday_fields(slots))
        else:
            prompt, room = await self._prompt(request)
            write = partial(_write, request, await self._everyday_labels(request))
        tokens = prompt.tokens
        forecast = partial(self._passes.forecast, prompt)
        writer = TokenWriter(self.chat.reply_tokens, forecast, min(room, request.max_tokens))
        try:
            with self._passes.joined(prompt):
                text, field_confidences = await write(writer)
        except OutOfTokens:
            if room < request.max_tokens:
                raise self._too_long(len(tokens)) from None
            text, field_confidences = None, {}
        written = await writer.count_tokens()
        whole = text is not None and written <= request.max_tokens
        return ModelReply(
            text if text is not None and whole else "",
            finish="stop" if whole else "truncated",
            input_tokens=len(tokens),
            output_tokens=min(written, request.max_tokens, room + _SPARE_TOKENS),
            cached_tokens=max(0, len(tokens) - prompt.evaluated),
            confidence=writer.confidence if whole else None,
            field_confidences={name: round(each, 5) for name, each in field_confidences.items()}
            or None,
        )

    async def _everyday_labels(self, request: ModelRequest) -> Logs | None:
        """Score the everyday texts in place of the request's, unless its prompt will not recur."""
        if not request.is_prompt_fixed or len(request.labels) < 2:
            return None
        earlier = request.messages[:-1]

        async def score(text: str) -> Logs:
            messages = (*earlier, Message("user", text))
            return await self._label_logs(replace(request, messages=messages, source=text))

        return await self._everyday.logs_for((earlier, request.labels), EVERYDAY_TEXTS, score)

    async def _everyday_fields(self, slots: SlotTask) -> Logs:
        async def score(value: str) -> Logs:
            prompt, room = await self._prompt(slots.about(value), is_open=True)
            return await self._scored(prompt, room, partial(slots.field_logs, value=value))

        return await self._everyday.logs_for(slots.about("").messages, EVERYDAY_VALUES, score)

    async def _label_logs(self, request: ModelRequest, after_pass: _AfterPass = None) -> Logs:
        prompt, room = await self._prompt(request)
        return await self._scored(
            prompt, room, partial(label_logs, labels=request.labels), after_pass
        )

    async def _scored(
        self,
        prompt: TokenizedPrompt,
        room: int,
        score: Callable[[TokenWriter], Awaitable[Logs]],
        after_pass: _AfterPass = None,
    ) -> Logs:
        """Score a prompt's answers. `after_pass` is given its slot before any other pass runs."""

        async def forecast(reply: Sequence[int]) -> Forecast:
            found = await self._passes.forecast(prompt, reply)
            if after_pass:
                await after_pass(found.slot)
            return found

        writer = TokenWriter(self.chat.reply_tokens, forecast, room)
        try:
            with self._passes.joined(prompt):
                return await score(writer)
        except OutOfTokens:
            raise self._too_long(len(prompt.tokens)) from None

    async def _prompt(
        self, request: ModelRequest, *, is_open: bool = False
    ) -> tuple[TokenizedPrompt, int]:
        """Tokenise a request. Also return how many tokens are left for its reply."""
        tokens = await self.chat.prompt_tokens(request.messages, is_open=is_open)
        room = self.server.context_tokens - len(tokens) - _SPARE_TOKENS
        if room <= 0:
            raise self._too_long(len(tokens))
        return TokenizedPrompt(request, tokens), room

    def _too_long(self, tokens: int) -> ModelError:
        return ModelError(
            "too_long",
            f"a prompt of {tokens:,} tokens leaves no room for its reply in a context of "
            f"{self.server.context_tokens:,}",
            billed=False,
        )


async def _write_slots(
    slots: SlotTask, everyday: Logs, writer: TokenWriter
) -> tuple[str, dict[str, float]]:
    values, confidences = await slots.fill(writer, everyday)
    return json.dumps(values, ensure_ascii=False), confidences


async def _write(
    request: ModelRequest, everyday: Logs | None, writer: TokenWriter
) -> tuple[str, dict[str, float]]:
    """Return the reply, and the confidence in each of its fields."""
    if request.labels:
        chances = corrected(await label_logs(writer, request.labels), everyday)
        reply = reply_with(request.labels[chances.argmax()])
        writer.write(reply.encode())
        writer.confidence = float(chances.max())
        return reply, {}
    if request.schema is None:
        return await write_text(writer, request.on_text), {}
    # The decoder goes back on fields that it has written, so this reply is not streamed.
    decoder = Decoder(writer, QuoteCandidates(request.source, request.locale))
    value = await decoder.value(request.schema)
    return json.dumps(value, ensure_ascii=False), decoder.field_confidences
