"""A llama.cpp server in a child process, and the few things that are asked of it."""

import asyncio
import json
import math
import os
import re
import secrets
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import IO, Any, NamedTuple, Self

import httpx2

from lattice.contracts.models import ModelError
from lattice.lir.errors import ConfigError

SLOTS = 16
"""How many prompts llama.cpp keeps evaluated, as far as its context has room."""

_BEST_SLOT = -1
_CANDIDATES = 200
_TEXTS_KEPT = 256
_LONGEST_KEPT = 2_000
_GPU_LAYERS = (None, 32, 24, 16, 8, 0)
"""How many layers to put on the GPU, in the order that they are tried. None is all of them."""
_OUT_OF_MEMORY = re.compile(r"(failed|unable) to allocate|out of (device )?memory", re.IGNORECASE)
_CHILD = Path(__file__).with_name("child.py")


class VocabularyToken(NamedTuple):
    """One token of the model's vocabulary."""

    id: int
    text: bytes
    """Empty for a control token."""


@dataclass(frozen=True, slots=True)
class Forecast:
    """The likeliest next tokens, likeliest first, each with its probability."""

    tokens: dict[VocabularyToken, float]
    slot: int
    prompt_tokens: int
    cached_tokens: int


@dataclass(frozen=True, slots=True)
class ServerSettings:
    """How llama.cpp is to run a model. None leaves the choice to it."""

    context_tokens: int
    threads: int | None = None
    gpu_layers: int | None = None
    slots: int = SLOTS


class LlamaServer:
    """Starts the llama.cpp process, and makes requests of it."""

    def __init__(self, process: subprocess.Popen[str], address: str, key: str) -> None:
        self.address = address
        self.key = key
        self.context_tokens = 0
        """What was asked for, or the most that the model was trained on if that is less."""
        self._tokenized: dict[tuple[str, bool], tuple[VocabularyToken, ...]] = {}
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
    async def start(cls, model: Path, saved: Path, settings: ServerSettings) -> Self:
        key = secrets.token_urlsafe()
        orders = asdict(settings) | {"path": str(model), "saved": f"{saved}{os.sep}", "key": key}
        for layers in _GPU_LAYERS if settings.gpu_layers is None else [settings.gpu_layers]:
            with tempfile.TemporaryFile("w+", errors="replace") as log:
                if started := await _launch(orders | {"gpu_layers": layers}, log):
                    return await cls(*started, key)._with_context(settings.context_tokens)
                log.seek(0)
                if not _OUT_OF_MEMORY.search(errors := log.read()):
                    break
        raise _cannot_load(model, errors)

    async def _with_context(self, wanted: int) -> Self:
        properties = await self._send("GET", "/props")
        self.context_tokens = min(wanted, properties["default_generation_settings"]["n_ctx"])
        return self

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    async def aclose(self) -> None:
        self._stop()
        await self._http.aclose()

    async def tokenize(
        self, text: str, *, with_control_tokens: bool = False
    ) -> tuple[VocabularyToken, ...]:
        """Tokenise text, in which a control token's spelling stays text unless that is asked."""
        key = text, with_control_tokens
        if (tokens := self._tokenized.pop(key, None)) is None:
            reply = await self._post(
                "/tokenize", content=text, parse_special=with_control_tokens, with_pieces=True
            )
            pieces = ((each["id"], each["piece"]) for each in reply["tokens"])
            tokens = tuple(
                VocabularyToken(n, piece.encode() if isinstance(piece, str) else bytes(piece))
                for n, piece in pieces
            )
        if len(text) <= _LONGEST_KEPT:
            self._tokenized[key] = tokens
        if len(self._tokenized) > _TEXTS_KEPT:
            del self._tokenized[next(iter(self._tokenized))]
        return tokens

    async def start_tokens(self) -> list[int]:
        """Return the token that every prompt must begin with, if the model has one."""
        return list((await self._post("/tokenize", content="", add_special=True))["tokens"][:1])

    async def apply_template(self, roles: Sequence[str], content: str) -> str:
        """Return the chat template's prompt for messages that all have this content."""
        reply = await self._post(
            "/apply-template",
            messages=[{"role": role, "content": content} for role in roles],
            chat_template_kwargs={"enable_thinking": False},
        )
        return str(reply["prompt"])

    async def forecast(self, prompts: list[list[int]], slot: int = _BEST_SLOT) -> list[Forecast]:
        """Return each prompt's likeliest next tokens. They take their slots in this order."""
        reply = await self._post(
            "/completion",
            prompt=prompts,
            id_slot=slot,
            cache_prompt=True,
            n_predict=1,
            n_probs=_CANDIDATES,
            temperature=0,
            # llama.cpp reports nothing when it samples half a character, so it is made to sample
            # "a". The probabilities that it reports are the model's own, before that bias.
            logit_bias=[["a", 1000]],
            response_fields=["completion_probabilities", "id_slot", "timings"],
        )
        return [
            Forecast(
                {
                    VocabularyToken(token["id"], bytes(token["bytes"])): math.exp(token["logprob"])
                    for token in result["completion_probabilities"][0]["top_logprobs"]
                },
                result["id_slot"],
                len(prompt),
                result["timings"]["cache_n"],
            )
            for prompt, result in zip(prompts, reply if len(prompts) > 1 else [reply], strict=True)
        ]

    async def erase(self, slot: int) -> None:
        await self._post(f"/slots/{slot}?action=erase")

    async def save(self, slot: int, filename: str) -> None:
        """Write what a slot has evaluated into the folder that was given to `start`."""
        await self._post(f"/slots/{slot}?action=save", filename=filename)

    async def restore(self, slot: int, filename: str) -> None:
        await self._post(f"/slots/{slot}?action=restore", filename=filename)

    async def _post(self, path: str, **body: Any) -> Any:
        return await self._send("POST", path, json.dumps(body))

    async def _send(self, method: str, path: str, body: str | None = None) -> Any:
        try:
            response = await self._http.request(method, path, content=body)
        except httpx2.TransportError as error:
            self._stop()  # So that the next call starts another.
            message = "the local model's process stopped, perhaps for lack of memory"
            raise ModelError("unavailable", message, billed=False) from error
        if response.is_error:
            message = f"llama.cpp answered {response.status_code}: {response.text[:300]}"
            raise ModelError("unavailable", message, billed=False)
        return response.json()


async def _launch(orders: dict[str, Any], log: IO[str]) -> tuple[subprocess.Popen[str], str] | None:
    """Start the child, and return it with its address, or None if it cannot load the model."""
    process, address = _spawn(log), ""
    assert process.stdin and process.stdout
    try:
        print(json.dumps(orders), file=process.stdin, flush=True)
        address = (await asyncio.to_thread(process.stdout.readline)).strip()
    finally:
        if not address:
            _stop(process)
    return (process, address) if address else None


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


def _cannot_load(model: Path, errors: str) -> ConfigError:
    lines = errors.splitlines()
    reason = next((line for line in lines if "error" in line.lower()), "its process stopped")
    return ConfigError(
        f"llama.cpp cannot load the model: {reason.strip()[:300]}",
        where=str(model),
        fix="check that the file is a whole GGUF language model, and that it fits in memory",
    )
