"""A loaded model, which answers one request at a time."""

import asyncio
import json
from pathlib import Path
from typing import Self

from lattice.contracts.models import ModelError, ModelReply, ModelRequest
from lattice.models.local.decoder import Decoder
from lattice.models.local.files import cache_folder, fingerprint, locate
from lattice.models.local.pen import OutOfTokens, Pen
from lattice.models.local.prefixes import Prefixes
from lattice.models.local.scalars import write_text
from lattice.models.local.server import Server


class Session:
    def __init__(self, server: Server, prefixes: Prefixes, context_tokens: int) -> None:
        self.server = server
        self._prefixes = prefixes
        self._context_tokens = context_tokens

    @classmethod
    async def open(cls, name: str, base: Path, context_tokens: int, threads: int | None) -> Self:
        file = await asyncio.to_thread(locate, name, base)
        saved = cache_folder() / "prefixes"
        saved.mkdir(mode=0o700, parents=True, exist_ok=True)
        server = await Server.start(file, saved, context_tokens, threads)
        return cls(server, Prefixes(server, saved, fingerprint(file)), context_tokens)

    async def complete(self, request: ModelRequest) -> ModelReply:
        parts = await self.server.chat_tokens(request.messages)
        prompt = [token for part in parts for token in part]
        room = self._context_tokens - len(prompt) - 2
        if room <= 0:
            raise self._too_long(len(prompt))
        fixed = parts[0] if request.messages[0].role == "system" else []
        slot = await self._prefixes.slot(request.node, fixed)
        pen = Pen(self.server, slot, prompt, min(room, request.max_tokens))
        try:
            text = await _write(pen, request)
        except OutOfTokens:
            if room < request.max_tokens:
                raise self._too_long(len(prompt)) from None
            text = None
        written = await pen.count_tokens()
        whole = text is not None and written <= request.max_tokens
        return ModelReply(
            text if text is not None and whole else "",
            finish="stop" if whole else "truncated",
            input_tokens=len(prompt),
            output_tokens=min(written, request.max_tokens),
            cached_tokens=pen.cached_tokens or 0,
            confidence=pen.confidence if whole else None,
        )

    def _too_long(self, tokens: int) -> ModelError:
        return ModelError(
            "too_long",
            f"a prompt of {tokens:,} tokens leaves no room for its reply in a context of "
            f"{self._context_tokens:,}",
            billed=False,
        )


async def _write(pen: Pen, request: ModelRequest) -> str:
    if request.schema is None:
        return await write_text(pen)
    value = await Decoder(pen, request.source).value(request.schema)
    return json.dumps(value, ensure_ascii=False)
