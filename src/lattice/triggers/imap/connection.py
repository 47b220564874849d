"""A read-only connection to one folder on an IMAP server. Every method blocks."""

import logging
import re
import socket
import ssl
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple, TypeVar

from imapclient import IMAPClient
from imapclient.exceptions import IMAPClientAbortError, IMAPClientError, LoginError

from lattice.lir.errors import ConfigError, LatticeError, suggest
from lattice.util.mail_account import MailAccount

TIMEOUT = 60

_T = TypeVar("_T")

_SEARCHED_TOGETHER = 50_000
"""imaplib refuses a longer answer than about 100,000 UIDs."""
_SUMMARY = [
    "INTERNALDATE",
    "RFC822.SIZE",
    "BODY.PEEK[HEADER.FIELDS (MESSAGE-ID FROM DATE SUBJECT)]",
]
_NOT_NOW = re.compile(r"\[(UNAVAILABLE|LIMIT|INUSE|SERVERBUG)\]")

# At lower levels it logs the whole conversation, with the login.
logging.getLogger("imapclient").setLevel(logging.WARNING)


class Unreachable(LatticeError):
    """The server cannot be reached, or does not answer as it should."""

    code = "unavailable"


class NotFetched(LatticeError):
    """The server works, but does not hand over these messages."""

    code = "not_fetched"


class Summary(NamedTuple):
    """What is known of a message before it is downloaded."""

    received: float
    size: int
    headers: bytes


class MailFolder:
    """Stays logged in between polls, and logs in again when the connection has gone."""

    def __init__(self, account: MailAccount, name: str) -> None:
        self._account, self._name = account, name
        self._client: Any = None
        self._state: dict[bytes, Any] = {}

    def refresh(self) -> int:
        """Look at the folder anew, and return its UIDVALIDITY, without which UIDs mean nothing."""
        if self._client:
            try:
                self._state = self._client.select_folder(self._name, readonly=True)
            except (OSError, IMAPClientError):  # Servers close idle connections.
                self.close()
        if not self._client:
            self._connect()
        return int(self._state.get(b"UIDVALIDITY", 0))

    def uids_after(self, last: int) -> list[int]:
        """Return the UIDs above `last`, in order."""
        count, found = self._state[b"EXISTS"], set[int]()
        if self._state.get(b"UIDNEXT") == last + 1:
            return []
        # From the end, since a deletion meanwhile moves messages towards the start.
        for end in range(count, 0, -_SEARCHED_TOGETHER):
            numbers = f"{max(end - _SEARCHED_TOGETHER, 0) + 1}:{'*' if end == count else end}"
            query = [numbers, "UID", f"{last + 1}:*"]
            found.update(self._ask(partial(self._client.search, query)))
        return sorted(uid for uid in found if uid > last)  # `N:*` always has the last message.

    def summaries(self, uids: Sequence[int]) -> dict[int, Summary]:
        """Return the summaries of those of these messages that are still there."""

        def fetch() -> dict[int, Summary]:
            return {uid: _summary(each) for uid, each in self._client.fetch(uids, _SUMMARY).items()}

        return self._ask(fetch)

    def content(self, uid: int) -> bytes | None:
        """Return a message, or None if it is gone. It is not marked as read."""

        def fetch() -> bytes | None:
            found = self._client.fetch([uid], ["BODY.PEEK[]"])
            return _body(found[uid]) if found else None

        return self._ask(fetch)

    def close(self) -> None:
        client, self._client = self._client, None
        if client:
            with suppress(OSError):  # First, since a thread that is reading would block the rest.
                client.socket().shutdown(socket.SHUT_RDWR)
            with suppress(OSError):
                client.shutdown()

    def _ask(self, request: Callable[[], _T]) -> _T:
        """Make a request. If it fails, connect again to learn whether the server is at fault."""
        try:
            return request()
        except (OSError, IMAPClientError, LookupError, ValueError) as error:
            if self._client is None:  # It was closed on purpose.
                raise
            problem, validity = _said(error), self._state.get(b"UIDVALIDITY", 0)
        self.close()
        if self.refresh() != validity:
            raise Unreachable(f"{self._account.address} numbered its mail anew during a poll")
        raise NotFetched(
            f"{self._account.address} did not hand it over: {problem}",
            fix="it is asked for again by itself; if that goes on failing, see the server's log",
        )

    def _connect(self) -> None:
        account, secret = self._account, self._account.secret() or ""
        context = None if account.tls == "none" else account.tls_context
        try:
            is_implicit = account.tls == "implicit"
            self._client = client = IMAPClient(
                account.host, account.port, ssl=is_implicit, ssl_context=context, timeout=TIMEOUT
            )
            client.normalise_times = False
            if account.tls == "starttls":
                if not client.has_capability("STARTTLS"):
                    raise account.lacks_tls()
                client.starttls(context)
            self._log_in(secret)
            self._open_folder()
        except Exception as error:
            self.close()
            if isinstance(error, ssl.SSLCertVerificationError):
                raise account.untrusted(error) from None
            if isinstance(error, OSError | IMAPClientError | UnicodeError):
                fix = "check `imap`, and that the server is up; no mail is lost meanwhile"
                raise Unreachable(f"{account.address}: {_said(error)}", fix=fix) from None
            raise

    def _log_in(self, secret: str) -> None:
        account, client = self._account, self._client
        # LOGIN takes only ASCII, but not every server offers PLAIN.
        by_password = client.plain_login if client.has_capability("AUTH=PLAIN") else client.login
        try:
            (client.oauth2_login if account.is_token else by_password)(account.user, secret)
        except LoginError as error:
            if isinstance(error.__context__, IMAPClientAbortError) or _NOT_NOW.search(str(error)):
                raise
            raise account.refused(secret, _said(error)) from None
        account.accepted()

    def _open_folder(self) -> None:
        try:
            self._state = self._client.select_folder(self._name, readonly=True)
        except IMAPClientError:
            names = [name for _, _, name in self._client.list_folders()]
            if self._name in names:
                raise
            problem = f"{self._account.user} has no folder `{self._name}`"
            raise ConfigError(problem, fix=suggest(self._name, names)) from None


def _summary(fetched: dict[bytes, Any]) -> Summary:
    received: datetime | None = fetched[b"INTERNALDATE"]
    at = (received or datetime.now()).timestamp()
    return Summary(at, fetched[b"RFC822.SIZE"], _section(fetched))


def _body(fetched: dict[bytes, Any]) -> bytes:
    if content := _section(fetched):
        return content
    raise ValueError("it came empty")


def _section(fetched: dict[bytes, Any]) -> bytes:
    """Return the one section that was asked for, which servers name in different ways."""
    return next((each or b"" for name, each in fetched.items() if name.startswith(b"BODY[")), b"")


def _said(error: Exception) -> str:
    return str(getattr(error, "strerror", None) or error)[:400] or type(error).__name__
