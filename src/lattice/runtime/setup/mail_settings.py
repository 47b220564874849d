"""The settings of a mail server, which the mail tool and an IMAP trigger share."""

import ipaddress
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated
from urllib.parse import SplitResult, urlsplit

from pydantic import Field

from lattice.contracts.tools import NotSetUp
from lattice.runtime.settings import Settings
from lattice.tools.environment import variable
from lattice.util.mail_account import MailAccount

_PORTS = {"smtp": 587, "smtps": 465, "imap": 143, "imaps": 993}
_Variable = Annotated[str, Field(pattern=r"^[A-Za-z_]\w*$")]


class MailServerSettings(Settings):
    """A login, and how the connection is secured."""

    user: Annotated[str, Field(pattern=r"^[^\x00-\x1f]+$")] | None = None
    password_env: _Variable | None = None
    token_env: _Variable | None = None
    token_file: str | None = None
    """An OAuth token lasts about an hour, and a running process's environment cannot be renewed."""
    ca_file: str | None = None
    tls: bool = True

    def login_secrets(self) -> Iterator[str]:
        return (os.environ.get(name, "") for name in (self.password_env, self.token_env) if name)

    @property
    def secret_sources(self) -> list[str]:
        return list(filter(None, (self.password_env, self.token_env, self.token_file)))

    def check_server(self, url: str, protocol: str) -> None:
        """Raise `ValueError` unless these settings fit a URL of this protocol."""
        parts = _split(url, protocol)
        if len(self.secret_sources) > 1:
            raise ValueError("give only one of `password_env`, `token_env` and `token_file`")
        if self.user and not self.secret_sources:
            raise ValueError("`user` needs a `password_env`, a `token_env` or a `token_file`")
        if not self.tls and not (parts.scheme == protocol and _is_loopback(parts.hostname or "")):
            raise ValueError(f"`tls = false` goes only with {protocol}://localhost or its address")

    def account(self, url: str, user: str, folder: Path, owner: str) -> MailAccount:
        """Return the account at a checked URL. Files are named from `folder`."""
        parts, read_secret = urlsplit(url), None
        if self.token_file:
            read_secret = partial(_token_in, folder / self.token_file, owner)
        elif self.secret_sources:
            read_secret = partial(variable, self.secret_sources[0], owner)
        return MailAccount(
            host=parts.hostname or "",
            port=parts.port or _PORTS[parts.scheme],
            tls="implicit" if parts.scheme.endswith("s") else "starttls" if self.tls else "none",
            ca_file=folder / self.ca_file if self.ca_file else None,
            user=user,
            read_secret=read_secret,
            is_token=self.password_env is None,
            secret_source="".join(self.secret_sources),
        )


def _split(url: str, protocol: str) -> SplitResult:
    with suppress(ValueError):
        parts = urlsplit(url)
        host = (parts.hostname or "").encode("idna")
        is_a_server = host and parts.port != 0 and "@" not in parts.netloc
        if is_a_server and parts.scheme in (protocol, f"{protocol}s"):
            return parts
    raise ValueError(
        f'write the server as "{protocol}s://mail.example.com", or with {protocol}:// for '
        "STARTTLS, and give the login as `user` and `password_env`"
    )


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def _token_in(path: Path, owner: str) -> str:
    with suppress(OSError, ValueError):
        if token := path.read_text(encoding="utf-8-sig").strip():
            return token
    problem = f"{owner} finds no token in its `token_file`"
    raise NotSetUp(problem, where=str(path), fix="save the OAuth access token there, as text")
