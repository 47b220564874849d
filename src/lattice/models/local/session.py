"""A loaded model, which answers requests."""

import json
from functools import partial
from pathlib import Path
from typing import Self

from lattice.contracts.models import ModelError, ModelReply, ModelRequest
from lattice.models.local.batching import Passes
from lattice.models.local.decoder import Decoder
from lattice.models.local.files import fingerprint, locate
from lattice.models.local.prefix_cache import PrefixCache, Prompt
from lattice.models.local.quotes import QuoteCandidates
from lattice.models.local.scalars import write_text
from lattice.models.local.server import Server
from lattice.models.local.token_writer import OutOfTokens, TokenWriter
from lattice.util.cache import cache_folder
from lattice.util.permissions import private_folder
from lattice.util.threads import in_thread

_SPARE_TOKENS = 4


class Session:
    def __init__(self, server: Server, passes: Passes) -> None:
        self.server = server
        self._passes = passes

    @classmethod
    async def open(
        cls, name: str, base: Path, context_tokens: int, threads: int | None, concurrency: int
    ) -> Self:
        file = await in_thread(partial(locate, name, base))
        saved = private_folder(cache_folder() / "prefixes")
        server = await Server.start(file, saved, context_tokens, threads)
        return cls(
            server, Passes(server, PrefixCache(server, saved, fingerprint(file)), concurrency)
        )

    async def complete(self, request: ModelRequest) -> ModelReply:
        tokens = await self.server.chat_tokens(request.messages)
        room = self.server.context_tokens - len(tokens) - _SPARE_TOKENS
        if room <= 0:
            raise self._too_long(len(tokens))
        prompt = Prompt(request, tokens)
        forecast = partial(self._passes.forecast, prompt)
        writer = TokenWriter(self.server.tokenize, forecast, min(room, request.max_tokens))
        try:
            with self._passes.joined(prompt):
                text, field_confidences = await _write(writer, request)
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

    def _too_long(self, tokens: int) -> ModelError:
        return ModelError(
            "too_long",
            f"a prompt of {tokens:,} tokens leaves no room for its reply in a context of "
            f"{self.server.context_tokens:,}",
            billed=False,
        )


async def _write(writer: TokenWriter, request: ModelRequest) -> tuple[str, dict[str, float]]:
    """Return the reply, and the confidence in each of its fields."""
    if request.schema is None:
        return await write_text(writer, request.on_text), {}
    # The decoder goes back on fields that it has written, so this reply is not streamed.
    decoder = Decoder(writer, QuoteCandidates(request.source, request.locale))
    value = await decoder.value(request.schema)
    return json.dumps(value, ensure_ascii=False), decoder.field_confidences
