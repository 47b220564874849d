"""Keeps one configuration's secrets out of results and errors, which are journaled."""

import os
import re

from lattice.lir.values import Json
from lattice.runtime.setup.config import Config
from lattice.util import secrets

_URL_PASSWORD = re.compile(r"(?<=://)([^/\s:@]{0,256}):[^/\s@]{1,256}@")


class Masking:
    def __init__(self, config: Config) -> None:
        self._models = list(config.models.values())
        self._connections = [*config.tools.values(), *config.mcp.values()]
        self._keys = {"OPENAI_API_KEY", "ANTHROPIC_API_KEY"}
        self._keys |= {each.api_key_env for each in self._models if each.api_key_env}
        self._variables = list(self._keys.union(*(each.variables() for each in self._connections)))
        self._values: list[str | None] = []
        self._spelt: list[str] = []

    def result(self, value: Json) -> Json:
        """A result is data, so it loses only what is certainly a secret."""
        return secrets.masked(value, self._spellings())

    def message(self, text: str) -> str:
        """Error messages often quote a URL or a header."""
        others = [secret for each in self._models for secret in each.secrets()]
        own = self._of_connections()
        text = secrets.masked(text, secrets.spellings([*own, *others, *secrets.in_environment()]))
        text = secrets.without_traces(text, own)
        return _URL_PASSWORD.sub(r"\1:[secret]@", text).encode(errors="replace").decode()

    def _spellings(self) -> list[str]:
        """Worked out again only when a variable changes, as a rotated token does."""
        if (values := list(map(os.environ.get, self._variables))) != self._values:
            keys = filter(secrets.is_real_key, (os.environ.get(name, "") for name in self._keys))
            self._values, self._spelt = values, secrets.spellings([*keys, *self._of_connections()])
        return self._spelt

    def _of_connections(self) -> list[str]:
        return [secret for each in self._connections for secret in each.secrets()]
