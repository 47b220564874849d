"""The base of models behind an HTTP API: keys, prices, and falling back to simpler formats."""

import asyncio
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from importlib import import_module
from importlib.util import find_spec
from typing import Any, ClassVar
from urllib.parse import parse_qsl, unquote, urlsplit

from lattice.contracts.models import ModelError, ModelProfile, ModelReply, ModelRequest
from lattice.lir.advice import RESUME, Advice
from lattice.lir.errors import ConfigError, LatticeError, missing_extra
from lattice.lir.schema import Schema
from lattice.lir.values import Json, digest
from lattice.models.prices import ConfiguredTariff, Rates, Tariff, TokenCounts, listed_tariff
from lattice.models.rejections import Rejection
from lattice.util import secrets
from lattice.util.retry_after import LONGEST_WAIT

Body = dict[str, Any]

ROOM_TO_THINK = 4_096
"""Thinking counts against a reply's token limit, so below this limit a model is asked not to."""

_BLOCKED_IN_A_ROW = 3
"""A firewall may object to one row's text. After this many, it is taken to block them all."""
_MAX_DETAIL = 300
_SHORTEST_SECRET = 4
_LONGEST_NAME = 200
_URL_SECRET = re.compile(r"://(?:[^/:@]*:)?([^/@]+)@|[?&][^=&]*=([^&#]+)")


@dataclass(eq=False, repr=False)
class HostedModel(ABC):
    """A model behind an HTTP API.

    The provider's usual key goes only to its own host, over HTTPS. Any other server, on this
    machine or not, gets a key only if `api_key_env` names one.
    """

    provider: ClassVar[str]
    sdk: ClassVar[str]
    """The module, and the extra that installs it."""
    own_host: ClassVar[str | None] = None
    usual_key: ClassVar[str | None] = None
    url_variable: ClassVar[str] = ""
    """The variable from which the SDK would take another server's address."""

    model: str
    _: KW_ONLY
    base_url: str | None = None
    api_key_env: str | None = None
    usd_per_mtok: Rates | None = None
    cache_usd_per_mtok: Rates | None = None
    context_tokens: int | None = None
    concurrency: int = 8
    options: Mapping[str, Json] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.base_url = self.base_url or os.environ.get(self.url_variable) or None
        place = f"@{_without_secrets(self.base_url)}" if self.base_url else ""
        # With other options it is another model, so an escalation to it is not skipped.
        variant = f"+{digest(dict(self.options))[:6]}" if self.options else ""
        self.name = f"{self.provider}:{self.model}{variant}{place}"
        url = urlsplit(self.base_url or "")
        self._is_own = not self.base_url or (url.scheme, url.hostname) == ("https", self.own_host)
        self._client: Any = None
        self._sent_key = ""
        self._format_of_node: dict[str, int] = {}
        self._answered_nodes: set[str] = set()
        self._blocked = 0

    @cached_property
    def profile(self) -> ModelProfile:
        prices = self._tariff.highest if self._tariff else None
        return ModelProfile(
            self.name,
            self.context_tokens,
            prices,
            self.concurrency,
            provider=self.provider,
            model_id=self.model,
        )

    async def prepare(self) -> None:
        """Connect, so that a missing key or extra stops a batch before its first row."""
        if self._client is None:
            if not find_spec(self.sdk):
                raise missing_extra(self.sdk, f"the model `{self.name}`")
            key = self._sent_key = self._key()
            sdk = await asyncio.to_thread(self._import)
            self._client = self._client or self._connect(sdk, key)

    async def complete(self, request: ModelRequest) -> ModelReply:
        """Send a request, and retry in a simpler format if its format is rejected,
        which is free.
        """
        await self.prepare()
        formats = self._formats(request.schema) if request.schema else [None]
        level = min(self._format_of_node.get(request.node, 0), len(formats) - 1)
        while True:
            body = self._body(request, formats[level])
            try:
                reply = await self._send(body, request)
                break
            except Rejection as rejection:
                if rejection.meaning == "truncated":
                    return ModelReply("", "truncated")
                if self._adapts_to(rejection, body):
                    continue
                simpler = [n for n in range(level, len(formats)) if formats[n] != formats[level]]
                if rejection.meaning == "bad_form" and simpler and not self._option_in(rejection):
                    level = simpler[0]
                    continue
                # A 500 is also what local servers say to a rule that they lack.
                if rejection.status == 500 and request.node not in self._answered_nodes:
                    self._format_of_node[request.node] = max(level, 1)
                raise self._fault(rejection) from None
        self._blocked = 0
        if request.schema:
            self._format_of_node[request.node] = level
            self._answered_nodes.add(request.node)
        return self._finished(reply)

    async def aclose(self) -> None:
        client, self._client = self._client, None
        if client:
            await client.close()

    @abstractmethod
    def _connect(self, sdk: Any, key: str) -> Any: ...

    @abstractmethod
    def _formats(self, schema: Schema) -> list[Json]:
        """List the ways to ask for this shape, from the most binding to None."""

    @abstractmethod
    def _body(self, request: ModelRequest, reply_format: Json) -> Body: ...

    @abstractmethod
    async def _send(self, body: Body, request: ModelRequest) -> ModelReply:
        """Send one request. Raise `Rejection` for an HTTP error."""

    def _finished(self, reply: ModelReply) -> ModelReply:
        """Return the reply with its cost, and without the key, which a gateway may echo."""
        spelt = secrets.spellings([self._sent_key] if secrets.is_real_key(self._sent_key) else [])
        names = (reply.response_id, reply.response_model)
        text, response_id, model = secrets.masked([reply.text, *names], spelt)
        usage = TokenCounts.of(reply)
        return replace(
            reply,
            text=text,
            cost_usd=self._tariff.usd(usage) if usage and self._tariff else None,
            response_id=response_id and response_id[:_LONGEST_NAME],
            response_model=model and model[:_LONGEST_NAME],
        )

    @property
    def _address(self) -> dict[str, Any]:
        """The SDK's arguments for `base_url`. It would add its path after a query, as Azure's."""
        url, _, query = (self.base_url or "").partition("?")
        return {"base_url": url or None, "default_query": dict(parse_qsl(query))}

    def _import(self) -> Any:
        return import_module(self.sdk)

    def _adapts_to(self, rejection: Rejection, sent: Body) -> bool:
        """Leave out a setting that the server named as unsupported, and say if there was one."""
        return False

    def _listed_as(self) -> tuple[str, str]:
        return self.provider, self.model

    def _fix_for_no_model(self) -> str:
        return "check the model's name, and its `base_url`"

    @cached_property
    def _tariff(self) -> Tariff | None:
        if self.usd_per_mtok:
            return ConfiguredTariff(self.usd_per_mtok, self.cache_usd_per_mtok)
        return listed_tariff(*self._listed_as(), self.base_url)

    @property
    def _key_variable(self) -> str | None:
        return self.api_key_env or (self.usual_key if self._is_own else None)

    def _key(self) -> str:
        if (variable := self._key_variable) is None:
            return ""
        # A key that was pasted in place of its variable's name must not be printed.
        shown = variable if variable.isupper() else "the variable that `api_key_env` names"
        if not (key := os.environ.get(variable, "").strip()):
            problem = f"{self.name} needs an API key"
            raise ConfigError(problem, fix=f"set {shown} in the environment", code="missing_key")
        if not (key.isascii() and key.isprintable()):
            raise ConfigError(
                f"the API key for {self.name} holds a character that no key has",
                fix=f"copy it into {shown} again, on one line and without quotes",
                code="bad_key",
            )
        return key

    def _option_in(self, rejection: Rejection) -> str | None:
        is_about_reply = "schema" in rejection.said  # Its field may share an option's name.
        return None if is_about_reply else next(filter(rejection.names, self.options), None)

    def _fault(self, rejection: Rejection) -> LatticeError:
        status, wait = rejection.status, rejection.wait
        message = f"{self.name} answered HTTP {status}: {self._clean(rejection.detail)}"
        message = message.rstrip(": ")
        match rejection.meaning:
            case "too_long":
                return ModelError("too_long", message, billed=False)
            case "filtered":
                return ModelError("refused", message, billed=False)
            case "blocked":
                message += " (a firewall, a proxy or the provider's access rules blocked it)"
                self._blocked += 1
                if self._blocked < _BLOCKED_IN_A_ROW:
                    return ModelError("refused", message, billed=False)
                fix = Advice("let this machine reach the model's server, then: ", RESUME)
                return ConfigError(message, fix=fix, code="blocked")
            case "bad_key":  # Servers echo part of a wrong key, so their words are left out.
                problem = f"{self.name} did not accept the API key (HTTP {status})"
                return ConfigError(problem, fix=self._fix_for_bad_key(), code="bad_key")
            case "no_credit":
                fix = Advice("add credit to the account, then: ", RESUME)
                return ConfigError(message, fix=fix, code="no_credit")
            case "no_model":
                return ConfigError(message, fix=self._fix_for_no_model(), code="unknown_model")
            case "bad_form" if option := self._option_in(rejection):
                return ConfigError(message, fix=f"correct `{option}` in the model's `options`")
            case "bad_form":
                return ModelError("refused", message, billed=False)
        if wait and wait > LONGEST_WAIT:
            fix = Advice(f"it asks for a wait of {wait / 60:,.0f} minutes; after that: ", RESUME)
            return ConfigError(message, fix=fix, code="rate_limited")
        is_busy = rejection.meaning == "busy"
        return ModelError("unavailable", message, retry_after=wait, billed=False, throttled=is_busy)

    def _fix_for_bad_key(self) -> str:
        if self._key_variable or self._is_own:
            variable = self._key_variable or "the provider's usual variable"
            return Advice(f"set {variable} to a key that may use this model, then: ", RESUME)
        usual = self.usual_key or "NAME"
        return Advice(
            f'another server is sent no key unless you name it: add api_key_env = "{usual}" '
            "to the model, then: ",
            RESUME,
        )

    def _clean(self, said: str) -> str:
        known = [*secrets.in_environment(), *secrets_of(self._key_variable, self.base_url)]
        for secret in sorted((s for s in known if len(s) >= _SHORTEST_SECRET), key=len)[::-1]:
            said = said.replace(secret, "[secret]")
        return " ".join(said.encode(errors="replace").decode().split())[:_MAX_DETAIL]

    def _lost(self, error: BaseException) -> ModelError:
        kinds = [type(each).__name__ for each in causes(error)]
        if not {"ConnectError", "ConnectTimeout", "ConnectionRefusedError"}.isdisjoint(kinds):
            message = f"{self.name} cannot be reached; is its server running?"
            return ModelError("unavailable", message, billed=False)
        return ModelError("unavailable", f"{self.name} broke off its answer ({kinds[:2][-1]})")


def secrets_of(api_key_env: str | None, base_url: str | None) -> Iterator[str]:
    yield os.environ.get(api_key_env or "", "").strip()
    for found in map("".join, _URL_SECRET.findall(base_url or "")):
        yield from (found, unquote(found))


def causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


def _without_secrets(base_url: str) -> str:
    with suppress(ValueError):
        url = urlsplit(base_url)
        if url.scheme in ("http", "https") and url.hostname and url.port != 0:
            return url.netloc.rpartition("@")[2] + url.path.rstrip("/")
    raise ConfigError(
        "a model's `base_url` is not an HTTP address", fix="write it as http://127.0.0.1:8080/v1"
    )
