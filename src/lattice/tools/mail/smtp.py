"""Hands one mail to an SMTP server.

A server can deliver a mail only once it has the whole text. So a failure before that, or a refusal
in answer to it, sent nothing. Only a connection that is lost in between leaves the mail in doubt.
"""

import smtplib
import ssl
from base64 import b64encode
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from lattice.contracts.tools import NotSetUp, ToolError
from lattice.lir.errors import ConfigError
from lattice.util.mail_account import MailAccount

_LOGIN_REQUIRED = 530

_Reply = tuple[int, bytes]


def send(
    account: MailAccount, sender: str, recipients: Sequence[str], content: bytes, timeout: float
) -> None:
    """Send a mail to all its recipients or to none. Raises `ToolError` or `NotSetUp`."""
    may_be_sent = False
    try:
        with _session(account, sender.rpartition("@")[2], timeout) as server:
            _require(server.mail(sender), f"the sender {sender}", is_a_setting=True)
            for recipient in recipients:
                _require(server.rcpt(recipient), f"the recipient {recipient}")
            may_be_sent = True
            try:
                reply = server.data(content)
            except smtplib.SMTPDataError as error:  # It did not ask for the text.
                reply = error.smtp_code, _as_bytes(error.smtp_error)
            _require(reply, "the mail", may_be_sent=True)
    except ConfigError as error:
        raise NotSetUp(error.message, where=error.where, fix=error.fix) from None
    except OSError as error:  # Those of smtplib and ssl are among these.
        what = "lost its connection to" if may_be_sent else "could not reach"
        problem = f"{what} {account.address}: {error or type(error).__name__}"
        raise ToolError("unavailable", problem, nothing_done=not may_be_sent) from None


def try_sender(account: MailAccount, sender: str, timeout: float) -> None:
    """Log in and name the sender, but no recipient. Raises `ConfigError` or `ToolError`."""
    try:
        with _session(account, sender.rpartition("@")[2], timeout) as server:
            _require(server.mail(sender), f"the sender {sender}", is_a_setting=True)
    except OSError as error:
        raise ToolError("unavailable", f"could not reach {account.address}: {error}") from None


@contextmanager
def _session(account: MailAccount, domain: str, timeout: float) -> Iterator[smtplib.SMTP]:
    secret, place = account.secret(), (account.host, account.port, domain)
    server: smtplib.SMTP | None = None
    try:
        if account.tls == "implicit":
            server = smtplib.SMTP_SSL(*place, timeout=timeout, context=account.tls_context)
        else:
            server = smtplib.SMTP(*place, timeout=timeout)
        server.ehlo_or_helo_if_needed()
        if account.tls == "starttls":
            if not server.has_extn("starttls"):
                raise account.lacks_tls()
            server.starttls(context=account.tls_context)
            server.ehlo_or_helo_if_needed()
        if secret:
            _log_in(server, account, secret)
        yield server
    except ssl.SSLCertVerificationError as error:
        raise account.untrusted(error) from None
    finally:
        if server:
            with suppress(OSError):  # The mail's fate is known, and no answer can change it.
                server.putcmd("quit")
            server.close()


def _log_in(server: smtplib.SMTP, account: MailAccount, secret: str) -> None:
    """Log in once. `SMTP.login` tries a wrong password in three ways, and only takes ASCII."""
    if account.is_token:
        method, answers = "XOAUTH2", [f"user={account.user}\1auth=Bearer {secret}\1\1"]
    elif "PLAIN" in server.esmtp_features.get("auth", "").upper().split():
        method, answers = "PLAIN", [f"\0{account.user}\0{secret}"]
    else:
        method, answers = "LOGIN", [account.user, secret]
    lines = [b64encode(each.encode(errors="surrogateescape")).decode() for each in answers]
    reply = server.docmd("AUTH", method if method == "LOGIN" else f"{method} {lines.pop()}")
    for line in (*lines, ""):  # A refused token is explained first, which we must acknowledge.
        if reply[0] == 334:
            reply = server.docmd(line)
    if reply[0] >= 500:
        raise account.refused(secret, _said(reply))
    _require(reply, "the login")
    account.accepted()


def _require(
    reply: _Reply, what: str, *, is_a_setting: bool = False, may_be_sent: bool = False
) -> None:
    """Raise unless the server agreed. A 4xx invites another try, and a 5xx is final."""
    kind, problem = reply[0] // 100, f"{what} was refused: {_said(reply)}"
    if kind == 2:
        return
    if reply[0] == _LOGIN_REQUIRED or (kind == 5 and is_a_setting):
        raise ConfigError(problem, fix="correct the mail tool's `from`, `user` or `password_env`")
    if kind in (4, 5) or not may_be_sent:
        code = "rejected" if kind == 5 else "unavailable"
        raise ToolError(code, f"sent nothing, since {problem}", nothing_done=True)
    raise ToolError("unavailable", f"got an answer that is not SMTP: {_said(reply)}")


def _said(reply: _Reply) -> str:
    return f"{reply[0]} {' '.join(reply[1].decode(errors='replace').split())}"[:400]


def _as_bytes(text: str | bytes) -> bytes:
    return text.encode() if isinstance(text, str) else text
