"""OpenAI, and any server that speaks its chat completions."""

import math
import os
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from lattice.contracts.models import ModelError, ModelProfile, ModelReply, ModelRequest
from lattice.lir.errors import ConfigError, LatticeError
from lattice.models.openai_reply import read_reply
from lattice.models.openai_schema import response_formats

if TYPE_CHECKING:
    from openai import APIStatusError, AsyncOpenAI

_OWN_HOST = "api.openai.com"
_EXTRAS: dict[str, dict[str, Any]] = {
    "temperature": {"temperature": 0},
    "logprobs": {"logprobs": True, "top_logprobs": 1},
}
"""Settings that some models refuse, by the word that the refusal holds."""

_TOO_LONG = re.compile(
    r"context[ _](length|size|window)|(prompt|input) is too long|too many tokens", re.IGNORECASE
)
_FILTERED = re.compile(r"content[ _](filter|policy|management)|moderation", re.IGNORECASE)
_NO_MODEL = re.compile(
    r"model_not_found|(invalid|unknown|not a valid) model|\bmodel \S+ (not found|does not exist)",
    re.IGNORECASE,
)
_MAX_DETAIL = 300


class OpenAIModel:
    """`OPENAI_API_KEY` is read only where there is no `base_url`, which needs no key."""

    def __init__(
        self,
        model: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        usd_per_mtok: tuple[float, float] | None = None,
        context_tokens: int | None = None,
        concurrency: int = 8,
    ) -> None:
        self._model, self._base_url, self._api_key = model, base_url, api_key
        place = f"@{_without_secrets(base_url)}" if base_url else ""
        name = f"openai:{model}{place}"
        self._is_openais = not base_url or urlsplit(base_url).hostname == _OWN_HOST
        self.profile = ModelProfile(name, context_tokens, usd_per_mtok, concurrency)
        self._client: AsyncOpenAI | None = None
        self._limit_name = "max_tokens"  # Ollama silently ignores the newer name.
        self._refused_extras: set[str] = set()
        self._format_of_node: dict[str, int] = {}

    async def complete(self, request: ModelRequest) -> ModelReply:
        """A request that is rejected for its form costs nothing, so a simpler one follows it."""
        import openai

        client = self._connect()
        formats = response_formats(request.schema) if request.schema else [None]
        level = min(self._format_of_node.get(request.node, 0), len(formats) - 1)
        while True:
            settings = self._settings(request, formats[level])
            try:
                response = await client.chat.completions.with_raw_response.create(**settings)
            except openai.APIConnectionError as error:
                raise self._lost(error) from None
            except openai.APIStatusError as error:
                if self._drop_setting(error, settings):
                    continue
                if fault := self._fault(error):
                    if error.status_code == 500:  # What local servers say to a rule they lack.
                        self._format_of_node[request.node] = max(level, 1)
                    raise fault from None
                simpler = [n for n in range(level, len(formats)) if formats[n] != formats[level]]
                if not simpler:
                    raise ModelError("refused", self._describe(error), billed=False) from None
                level = simpler[0]
            else:
                if level:
                    self._format_of_node[request.node] = level
                return read_reply(response.http_response.content, is_json=bool(request.schema))

    async def aclose(self) -> None:
        client, self._client = self._client, None
        if client:
            await client.close()

    def _connect(self) -> "AsyncOpenAI":
        import openai

        if self._client is None:
            key = self._key()
            self._client = openai.AsyncOpenAI(
                api_key=key or "none", base_url=self._base_url, max_retries=0
            )
            if not self._is_openais:  # OPENAI_CUSTOM_HEADERS may hold a key.
                self._client._custom_headers = {}
            if self._client.base_url.host == _OWN_HOST:
                self._limit_name = "max_completion_tokens"
            else:
                self._client.organization = self._client.project = None
        return self._client

    def _key(self) -> str:
        is_own = self._is_openais
        key = (self._api_key or (os.environ.get("OPENAI_API_KEY", "") if is_own else "")).strip()
        if not key and is_own:
            raise ConfigError(
                f"{self.profile.name} needs an API key",
                fix="set OPENAI_API_KEY, or give the model the `base_url` of your own server",
            )
        if not (key.isascii() and key.isprintable()):
            raise ConfigError(
                f"the API key for {self.profile.name} holds a character that no key has",
                fix="copy the key again, on one line and without quotes",
            )
        return key

    def _settings(self, request: ModelRequest, response_format: object) -> dict[str, Any]:
        settings: dict[str, Any] = {
            "model": self._model,
            "messages": [{"role": each.role, "content": each.content} for each in request.messages],
            self._limit_name: request.max_tokens,
        }
        for name, extra in _EXTRAS.items():
            if name not in self._refused_extras:
                settings |= extra
        return settings | ({"response_format": response_format} if response_format else {})

    def _drop_setting(self, error: "APIStatusError", sent: dict[str, Any]) -> bool:
        """Whether the server named a setting that it will not take, which is now remembered."""
        said = error.response.text
        if error.status_code not in (400, 403, 422) or _TOO_LONG.search(said):
            return False
        if "max_tokens" in sent and "max_completion_tokens" in said:
            self._limit_name = "max_completion_tokens"
            return True
        # A schema's own field may be called `temperature`.
        named = {name for name in _EXTRAS if name in sent and name in said and "schema" not in said}
        self._refused_extras |= named
        return bool(named)

    def _fault(self, error: "APIStatusError") -> LatticeError | None:
        """None where a simpler request might pass."""
        status, said, message = error.status_code, error.response.text, self._describe(error)
        if status == 413 or (status in (400, 422, 500) and _TOO_LONG.search(said)):
            return ModelError("too_long", message, billed=False)
        if status in (400, 403) and _FILTERED.search(said):
            return ModelError("refused", message)
        if status in (401, 403):  # Servers echo part of a wrong key, so their words are left out.
            return ConfigError(
                f"{self.profile.name} did not accept the API key (HTTP {status})",
                fix="give it a key that may use this model; with a `base_url`, OPENAI_API_KEY "
                "is not sent unless you ask for it",
            )
        if status == 402 or "insufficient_quota" in said:
            return ConfigError(message, fix="add credit to the account, then resume")
        if status in (404, 405) or (status == 400 and _NO_MODEL.search(said)):
            return ConfigError(
                message, fix="check the model's name, and its `base_url` (most end in /v1)"
            )
        if status in (400, 422):
            return None
        wait = _retry_after(error.response.headers)
        return ModelError("unavailable", message, retry_after=wait, billed=status != 429)

    def _describe(self, error: "APIStatusError") -> str:
        body = error.body
        detail = str(body.get("message", body) if isinstance(body, dict) else body or "")
        for secret in filter(None, (self._key(), urlsplit(self._base_url or "").password)):
            detail = detail.replace(secret, "…")
        detail = " ".join(detail.encode(errors="replace").decode().split())[:_MAX_DETAIL]
        return f"{self.profile.name} answered HTTP {error.status_code}: {detail}".rstrip(": ")

    def _lost(self, error: Exception) -> ModelError:
        kind = type(error.__cause__ or error).__name__
        if kind in ("ConnectError", "ConnectTimeout"):
            message = f"{self.profile.name} cannot be reached; is its server running?"
            return ModelError("unavailable", message, billed=False)
        return ModelError("unavailable", f"{self.profile.name} broke off its answer ({kind})")


def _without_secrets(base_url: str) -> str:
    with suppress(ValueError):
        url = urlsplit(base_url)
        if url.scheme in ("http", "https") and url.hostname and url.port != 0:
            return url.netloc.rpartition("@")[2] + url.path.rstrip("/")
    raise ConfigError(
        "a model's `base_url` is not an HTTP address", fix="write it as http://127.0.0.1:8080/v1"
    )


def _retry_after(headers: Mapping[str, str]) -> float | None:
    seconds = math.nan
    with suppress(KeyError, ValueError):
        seconds = parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    for name, unit in (("retry-after", 1), ("retry-after-ms", 1000)):
        with suppress(KeyError, ValueError):
            seconds = float(headers[name]) / unit
    return max(seconds, 0.0) if math.isfinite(seconds) else None
