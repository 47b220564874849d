"""A llama.cpp server in a child process, and the few things that are asked of it."""

import asyncio
import json
import math
import os
import secrets
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NamedTuple, Self

import httpx2

from lattice.contracts.models import Message, ModelError
from lattice.lir.errors import ConfigError

SLOTS = 16
"""How many prompts llama.cpp keeps evaluated, as far as its context has room."""

_CANDIDATES = 200
_CHILD = Path(__file__).with_name("child.py")


class Token(NamedTuple):
    id: int
    text: bytes
    """Empty for a control token."""


@dataclass(frozen=True, slots=True)
class Forecast:
    """The likeliest next tokens, likeliest first, each with its probability."""

    tokens: dict[Token, float]
    cached_tokens: int


class Server:
    def __init__(self, process: subprocess.Popen[str], address: str, key: str) -> None:
        self.address = address
        self.key = key
        self._process = process
        self._stop = weakref.finalize(self, _stop, process)
        self._http = httpx2.AsyncClient(
            base_url=address,
            headers={"Authorization": f"Bearer {key}"},
            timeout=None,
            trust_env=False,  # A proxy must not see the prompts, and could not reach loopback.
            limits=httpx2.Limits(max_keepalive_connections=0),
        )

    @classmethod
    async def start(
        cls, model: Path, saved: Path, context_tokens: int, threads: int | None
    ) -> Self:
        key = secrets.token_urlsafe()
        settings = {
            "path": str(model),
            "saved": f"{saved}{os.sep}",
            "key": key,
            "context_tokens": context_tokens,
            "threads": threads,
            "slots": SLOTS,
        }
        with tempfile.TemporaryFile("w+", errors="replace") as log:
            process = _spawn(log)
            assert process.stdin and process.stdout
            try:
                print(json.dumps(settings), file=process.stdin, flush=True)
                address = (await asyncio.to_thread(process.stdout.readline)).strip()
                if not address:
                    raise _cannot_load(model, log)
            except BaseException:
                _stop(process)
                raise
        return cls(process, address, key)

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    async def aclose(self) -> None:
        self._stop()
        await self._http.aclose()

    async def tokenize(self, text: str, *, control: bool = False) -> list[Token]:
        """Unless `control` is set, text that spells a control token stays text."""
        reply = await self._post("/tokenize", content=text, parse_special=control, with_pieces=True)
        pieces = ((each["id"], each["piece"]) for each in reply["tokens"])
        return [
            Token(n, text.encode() if isinstance(text, str) else bytes(text)) for n, text in pieces
        ]

    async def chat_tokens(self, messages: Sequence[Message]) -> list[int]:
        """The prompt in the model's chat format, up to where its reply begins.

        The template sees only a placeholder for each message, so it alone gives control tokens.
        """
        hole = secrets.token_hex(8)
        reply = await self._post(
            "/apply-template",
            messages=[{"role": each.role, "content": hole} for each in messages],
            chat_template_kwargs={"enable_thinking": False},
        )
        *frames, cue = reply["prompt"].split(hole)
        if len(frames) != len(messages):
            raise ConfigError(
                "the model's chat template drops or repeats messages",
                fix="use an instruction-tuned model",
            )
        tokens: list[Token] = []
        for frame, message in zip(frames, messages, strict=True):
            tokens += await self.tokenize(frame, control=True) + await self.tokenize(
                message.content
            )
        ids = [token.id for token in tokens + await self.tokenize(cue, control=True)]
        opening = (await self._post("/tokenize", content="", add_special=True))["tokens"][:1]
        return ids if ids[:1] == opening else [*opening, *ids]

    async def forecast(self, tokens: list[int], slot: int) -> Forecast:
        reply = await self._post(
            "/completion",
            prompt=tokens,
            id_slot=slot,
            cache_prompt=True,
            n_predict=1,
            n_probs=_CANDIDATES,
            temperature=0,
            # llama.cpp reports nothing when it samples half a character, so it is made to sample
            # "a". The probabilities that it reports are the model's own, before that bias.
            logit_bias=[["a", 1000]],
            response_fields=["completion_probabilities", "timings"],
        )
        candidates = {
            Token(each["id"], bytes(each["bytes"])): math.exp(each["logprob"])
            for each in reply["completion_probabilities"][0]["top_logprobs"]
        }
        return Forecast(candidates, reply["timings"]["cache_n"])

    async def save(self, slot: int, filename: str) -> None:
        """Write what a slot has evaluated into the folder that was given to `start`."""
        await self._post(f"/slots/{slot}?action=save", filename=filename)

    async def restore(self, slot: int, filename: str) -> None:
        await self._post(f"/slots/{slot}?action=restore", filename=filename)

    async def _post(self, path: str, **body: Any) -> Any:
        try:
            response = await self._http.post(path, content=json.dumps(body))
        except httpx2.TransportError as error:
            self._stop()  # So that the next call starts another.
            message = "the local model's process stopped, perhaps for lack of memory"
            raise ModelError("unavailable", message, billed=False) from error
        if response.is_error:
            message = f"llama.cpp answered {response.status_code}: {response.text[:300]}"
            if "exceed_context_size" in response.text:  # The model's own is smaller than ours.
                raise ModelError("too_long", message, billed=False)
            raise ModelError("unavailable", message, billed=False)
        return response.json()


def _spawn(log: IO[str]) -> subprocess.Popen[str]:
    return subprocess.Popen(
        [sys.executable, "-P", str(_CHILD)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=log,
        text=True,
        # Spinning threads generate many times slower on a busy machine.
        env=os.environ | {"OMP_WAIT_POLICY": "PASSIVE"},
        # Out of reach of the terminal's Ctrl-C, so that the parent decides when to stop.
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    )


def _stop(process: subprocess.Popen[str]) -> None:
    process.kill()
    process.wait()
    for pipe in (process.stdin, process.stdout):
        assert pipe
        with suppress(BrokenPipeError):
            pipe.close()


def _cannot_load(model: Path, log: IO[str]) -> ConfigError:
    log.seek(0)
    lines = log.read().strip().splitlines()
    reason = next((line for line in lines if "error" in line.lower()), "its process stopped")
    return ConfigError(
        f"llama.cpp cannot load the model: {reason.strip()[:300]}",
        where=str(model),
        fix="check that the file is a whole GGUF language model, and that it fits in memory",
    )
