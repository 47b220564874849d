"""How to reach a mail server and log in to it, for both IMAP and SMTP."""

import ssl
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

from lattice.lir.errors import ConfigError

FIRST_PAUSE = 15 * 60
LONGEST_PAUSE = 4 * 3600


class LoginRefused(ConfigError):
    """The server refused the password or the token."""

    code = "login_refused"


@dataclass
class MailAccount:
    """A mail server's address and a login.

    A secret that was refused is not tried again for a while, since servers lock an account after
    a few failures. A new secret is tried at once.
    """

    host: str
    port: int
    tls: Literal["implicit", "starttls", "none"]
    ca_file: Path | None
    user: str
    read_secret: Callable[[], str] | None
    """None if the server needs no login."""
    is_token: bool
    secret_source: str
    """The variable or the file that holds the secret."""
    _refused: tuple[str, str, float] | None = field(default=None, repr=False)
    """The secret, what the server said, and when it may be tried again."""
    _pause: float = FIRST_PAUSE

    @property
    def address(self) -> str:
        return f"{self.host}:{self.port}"

    @cached_property
    def tls_context(self) -> ssl.SSLContext:
        try:
            return ssl.create_default_context(cafile=self.ca_file)
        except OSError as error:
            problem = f"`ca_file` cannot be read as certificates: {error.strerror}"
            raise ConfigError(problem, where=str(self.ca_file), fix="give a PEM file") from None

    def secret(self) -> str | None:
        """Return the password or the token, or raise `LoginRefused` if it was refused of late."""
        secret = self.read_secret and self.read_secret()
        if self._refused:
            refused, said, until = self._refused
            if secret == refused and time.monotonic() < until:
                raise self._refusal(said)
        return secret

    def accepted(self) -> None:
        self._refused, self._pause = None, FIRST_PAUSE

    def refused(self, secret: str, said: str) -> LoginRefused:
        """Note that the server refused a secret, and return the error to raise."""
        said = said.replace(secret, "[secret]")
        self._refused = (secret, said, time.monotonic() + self._pause)
        self._pause = min(2 * self._pause, LONGEST_PAUSE)
        return self._refusal(said)

    def _refusal(self, said: str) -> LoginRefused:
        what = "token" if self.is_token else "password"
        return LoginRefused(
            f"{self.address} refused the {what} of {self.user}: {said}",
            fix=f"correct `user`, or the {what} in {self.secret_source}",
        )

    def untrusted(self, error: ssl.SSLCertVerificationError) -> ConfigError:
        return ConfigError(
            f"the certificate of {self.address} is not trusted: {error.verify_message}",
            fix="use the host name that it was issued for, or give its authority as `ca_file`",
        )

    def lacks_tls(self) -> ConfigError:
        return ConfigError(
            f"{self.address} does not offer TLS, so nothing was sent to it",
            fix="use its TLS port or, for a server on this machine, set `tls = false`",
        )
