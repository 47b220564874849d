"""The `[tools]` and `[mcp]` sections of lattice.toml."""

import os
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator
from pydantic_core import PydanticCustomError

from lattice.lir.durations import as_seconds
from lattice.lir.program import EffectKind
from lattice.runtime.settings import Reference, Settings
from lattice.runtime.setup.data_settings import SqlSettings, TableSettings
from lattice.runtime.setup.mail_setup import MailToolSettings
from lattice.tools.endpoint import Endpoint
from lattice.tools.environment import secrets_in
from lattice.util.secret_variables import names_a_secret, names_a_setting

SHAPES = {
    "python": 'write "module:name", with module.py beside this file',
    "http": 'write "GET https://example.com/orders/{id}"',
    "command": 'write a list, such as ["uvx", "mcp-server-time"]',
    "url": 'write a URL, such as "http://127.0.0.1:8000/mcp"',
    "env": 'write a table, such as { API_TOKEN = "${API_TOKEN}" }',
    "headers_env": 'write a table, such as { Authorization = "ERP_AUTH" }',
    **dict.fromkeys(("timeout", "start_timeout"), 'write seconds, or a duration such as "5m"'),
}

_SET_BY_US = frozenset({"host", "content-length", "transfer-encoding", "idempotency-key"})


def _wrong(problem: str) -> PydanticCustomError:
    return PydanticCustomError("setting", "{problem}", {"problem": problem})


def _an_endpoint(written: str) -> str:
    try:
        Endpoint.parse(written)
    except ValueError as error:
        raise _wrong(str(error)) from None
    return written


def _a_variable(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w*", name):
        raise _wrong("give the name of an environment variable, with no `$`, and not its value")
    return name


def _header_names(headers: dict[str, str]) -> dict[str, str]:
    for name in headers:
        if not re.fullmatch(r"[A-Za-z0-9_.-]+", name):
            raise _wrong("a header's name has only letters, digits and hyphens")
        if name.lower() in _SET_BY_US:
            raise _wrong(f"Lattice sets {name} itself")
    return headers


_Seconds = Annotated[float, BeforeValidator(as_seconds), Field(gt=0, allow_inf_nan=False)]
_Variable = Annotated[str, AfterValidator(_a_variable)]
_Text = Annotated[str, BeforeValidator(lambda value: str(value) if type(value) is int else value)]


class _Connection(Settings):
    """The settings that HTTP tools and MCP servers share."""

    headers: Annotated[dict[str, _Text], AfterValidator(_header_names)] = Field(
        default_factory=dict
    )
    headers_env: Annotated[dict[str, _Variable], AfterValidator(_header_names)] = Field(
        default_factory=dict
    )
    secrets_env: tuple[_Variable, ...] = ()
    timeout: _Seconds = 60
    max_bytes: int = Field(default=10_000_000, ge=1)

    def secrets(self) -> Iterator[str]:
        yield from (os.environ.get(name, "") for name in self.secrets_env)
        for header, name in self.headers_env.items():
            if not names_a_setting(header) or names_a_secret(name):
                yield os.environ.get(name, "")
        for name, value in self.headers.items():
            yield from secrets_in(value, name)

    def _require_one_of(self, *kinds: str) -> None:
        if len(self.model_fields_set.intersection(kinds)) != 1:
            raise _wrong(f"give one of `{'`, `'.join(kinds[:-1])}` and `{kinds[-1]}`")

    def _refuse_without(self, kind: str, names: set[str]) -> None:
        if kind not in self.model_fields_set and (stray := sorted(self.model_fields_set & names)):
            raise _wrong(f"`{stray[0]}` goes only with `{kind}`")


_KINDS = {
    "python": set[str](),
    "http": {"description", "arguments", "result", "body", "null_on", "timeout", "max_bytes"}
    | {"headers", "headers_env"},
    "table": {"description", "result", *TableSettings.model_fields},
    "sql": {"description", "arguments", "result", "timeout", "max_bytes"}
    | SqlSettings.model_fields.keys(),
    "mail": {"description", "timeout", *MailToolSettings.model_fields},
}
"""The settings of each kind of tool, besides those that every kind has."""


class ToolSettings(_Connection, TableSettings, SqlSettings, MailToolSettings):
    """One tool's table under `[tools]`."""

    python: Reference | None = None
    http: Annotated[str, AfterValidator(_an_endpoint)] | None = None
    effect: EffectKind | None = None
    facts: bool = False
    description: str = ""
    arguments: dict[str, Any] | None = None
    result: dict[str, Any] | None = None
    body: Literal["json", "form"] = "json"
    null_on: tuple[Annotated[int, Field(ge=400, le=499)], ...] = ()

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        self._require_one_of(*_KINDS)
        for name in sorted(self.model_fields_set - _KINDS[self.kind] - {self.kind}):
            if kinds := [f"`{kind}`" for kind, names in _KINDS.items() if name in names]:
                key = ToolSettings.model_fields[name].alias or name
                raise _wrong(f"`{key}` goes only with {' or '.join(kinds)}")
        if self.mail is not None:
            self.check_mail(self.effect)
        return self

    @property
    def kind(self) -> str:
        return next(kind for kind in _KINDS if kind in self.model_fields_set)

    def secrets(self) -> Iterator[str]:
        yield from super().secrets()
        yield from secrets_in(self.http or "")
        yield from self.database_secrets()
        yield from self.login_secrets()


class McpSettings(_Connection):
    """One server's table under `[mcp]`."""

    command: list[_Text] = Field(default_factory=list, min_length=1)
    url: str | None = Field(default=None, pattern=r"^(https?://|\$\{)")
    env: dict[str, _Text] = Field(default_factory=dict)
    effects: dict[str, EffectKind] = Field(default_factory=dict)
    results: dict[str, dict[str, Any]] = Field(default_factory=dict)
    facts: tuple[str, ...] = ()
    start_timeout: _Seconds = 60

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        self._require_one_of("command", "url")
        self._refuse_without("url", {"headers", "headers_env"})
        self._refuse_without("command", {"env"})
        return self

    def secrets(self) -> Iterator[str]:
        yield from super().secrets()
        yield from secrets_in(self.url or "")
        for before, word in pairwise(self.command):  # `--token X`, or `--token=X`.
            option, _, value = word.partition("=")
            yield from secrets_in(word, before if before.startswith("-") else "")
            yield from secrets_in(value, option)
        for name, value in self.env.items():
            yield from secrets_in(value, name)
