"""A loaded model, which answers one request at a time."""

import asyncio
import json
import threading
from concurrent.futures import Future
from pathlib import Path
from typing import Self

from lattice.contracts.models import ModelError, ModelReply, ModelRequest
from lattice.downloads import cache_folder
from lattice.models.local.decoder import Decoder
from lattice.models.local.files import fingerprint, locate
from lattice.models.local.pen import OutOfTokens, Pen
from lattice.models.local.prefixes import Prefixes
from lattice.models.local.quotes import Source
from lattice.models.local.scalars import write_text
from lattice.models.local.server import Server

_SPARE_TOKENS = 4


class Session:
    def __init__(self, server: Server, prefixes: Prefixes, context_tokens: int) -> None:
        self.server = server
        self._prefixes = prefixes
        self._context_tokens = context_tokens

    @classmethod
    async def open(cls, name: str, base: Path, context_tokens: int, threads: int | None) -> Self:
        file = await _locate(name, base)
        saved = cache_folder() / "prefixes"
        saved.mkdir(mode=0o700, parents=True, exist_ok=True)
        server = await Server.start(file, saved, context_tokens, threads)
        return cls(server, Prefixes(server, saved, fingerprint(file)), context_tokens)

    async def complete(self, request: ModelRequest) -> ModelReply:
        prompt = await self.server.chat_tokens(request.messages)
        room = self._context_tokens - len(prompt) - _SPARE_TOKENS
        if room <= 0:
            raise self._too_long(len(prompt))
        slot, evaluated = await self._prefixes.slot(request, prompt)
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
            output_tokens=min(written, request.max_tokens, room + _SPARE_TOKENS),
            cached_tokens=max(0, (pen.cached_tokens or 0) - evaluated),
            confidence=pen.confidence if whole else None,
        )

    def _too_long(self, tokens: int) -> ModelError:
        return ModelError(
            "too_long",
            f"a prompt of {tokens:,} tokens leaves no room for its reply in a context of "
            f"{self._context_tokens:,}",
            billed=False,
        )


async def _locate(name: str, base: Path) -> Path:
    """On a daemon thread, so that Ctrl-C does not have to wait for a download."""
    found: Future[Path] = Future()
    found.set_running_or_notify_cancel()

    def work() -> None:
        try:
            found.set_result(locate(name, base))
        except Exception as error:
            found.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return await asyncio.wrap_future(found)


async def _write(pen: Pen, request: ModelRequest) -> str:
    if request.schema is None:
        return await write_text(pen, request.on_text)
    # The decoder goes back on fields that it has written, so this reply is not streamed.
    value = await Decoder(pen, Source(request.source, request.locale)).value(request.schema)
    return json.dumps(value, ensure_ascii=False)
