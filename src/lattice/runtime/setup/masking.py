"""Keeps secrets out of results, errors and streams, and so out of the journal and prompts."""

import os
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from lattice.lir.values import Json
from lattice.runtime.setup.config import Config
from lattice.util import secret_variables, secrets

Write = Callable[[str], Awaitable[None]]

_URL_PASSWORD = re.compile(r"(?<=://)([^/\s:@]{0,256}):[^/\s@]{1,256}@")


class Masking:
    """Masks the secrets that one configuration names, and those in the environment."""

    def __init__(self, config: Config) -> None:
        self._models = list(config.models.values())
        self._connections = [*config.tools.values(), *config.mcp.values()]
        self._environment: object = None
        self._spelt: list[str] = []
        self._ordinary: frozenset[str] = frozenset()
        """Secrets that are also plain words, and so are masked only where they are labelled."""

    def result(self, value: Json) -> Json:
        """Mask a result. It is data, so it loses only what is certainly a secret."""
        self._follow_environment()
        value = secrets.masked(value, self._spelt)
        return secret_variables.masked_if_labelled(value, self._ordinary)

    def message(self, text: str) -> str:
        """Mask an error's message, which often quotes a URL or a header."""
        own = self._of_connections()
        known = [*own, *self._of_models(), *secrets.in_environment()]
        text = self.result(secrets.masked(text, secrets.spellings(known)))
        text = secrets.without_traces(text, own)
        return _URL_PASSWORD.sub(r"\1:[secret]@", text).encode(errors="replace").decode()

    @asynccontextmanager
    async def stream(self, write: Write) -> AsyncIterator[Write]:
        """Wrap `write`, holding back each piece that may turn out to hold the start of a secret."""
        self._follow_environment()
        spelt = self._spelt
        held: list[str] = []

        async def release(ready: str, rest: str) -> None:
            if (shown := secrets.masked(ready, spelt)) != ready:
                held[:] = [rest] if rest else []
                await write(shown)
                return
            # Text with no secret goes out in the pieces that it came in, as they are the tokens.
            while held and ready.startswith(held[0]):
                ready = ready.removeprefix(held[0])
                await write(held.pop(0))

        async def write_masked(piece: str) -> None:
            held.append(piece)
            await release(*secrets.split_at_possible_secret("".join(held), spelt))

        yield write_masked
        await release("".join(held), "")

    def _follow_environment(self) -> None:
        """Find the secrets again if a variable has changed, as a rotated token does."""
        # Comparing the undecoded variables takes a microsecond, and reading them all a hundred.
        if (environment := getattr(os.environ, "_data", os.environ)) == self._environment:
            return
        self._environment = dict(environment)
        found = {each for each in secret_variables.secret_values() if len(each) >= secrets.SHORTEST}
        self._ordinary = frozenset(filter(secret_variables.is_ordinary, found))
        keys = (os.environ.get(each.api_key_env or "", "") for each in self._models)
        named = [*filter(secrets.is_real_key, keys), *self._of_connections()]
        self._spelt = secrets.spellings([*named, *found - self._ordinary])

    def _of_models(self) -> list[str]:
        return [secret for each in self._models for secret in each.secrets()]

    def _of_connections(self) -> list[str]:
        return [secret for each in self._connections for secret in each.secrets()]
