"""The settings of a mail tool and of an `imap` trigger, and what is built from them."""

from datetime import date
from pathlib import Path
from typing import Annotated
from urllib.parse import unquote

from pydantic import AfterValidator, BeforeValidator, Field

from lattice.contracts.sources import Source
from lattice.contracts.tools import BoundTool
from lattice.lir.durations import as_seconds
from lattice.runtime.setup.mail_settings import MailServerSettings


def _an_address(written: str) -> str:
    from lattice.documents.mail.addresses import parse_address

    try:
        parse_address(written)
    except ValueError:
        raise ValueError('write one address, such as "Accounts <ap@example.com>"') from None
    return written


_Address = Annotated[str, AfterValidator(_an_address)]


class MailToolSettings(MailServerSettings):
    """The settings that only a `mail` tool has."""

    mail: str | None = None
    sender: _Address | None = Field(default=None, alias="from")
    reply_to: _Address | None = None

    def check_mail(self, effect: str | None) -> None:
        """Raise `ValueError` unless these settings describe a mail tool."""
        self.check_server(self.mail or "", "smtp")
        if self.sender is None:
            raise ValueError("a mail tool needs `from`, the address that it sends from")
        if effect not in (None, "once"):
            raise ValueError("a mail cannot be sent twice unnoticed, so its `effect` is `once`")

    def mail_tool(self, name: str, description: str, timeout: float, config: Path) -> BoundTool:
        from lattice.documents.mail.addresses import parse_address
        from lattice.tools.mail.tool import MailTool

        sender, owner = parse_address(self.sender or ""), f"the tool `{name}`"
        account = self.account(self.mail or "", self.user or sender[1], config.parent, owner)
        reply_to = parse_address(self.reply_to)[1] if self.reply_to else None
        return MailTool(account, sender, reply_to, description, timeout)


class ImapSettings(MailServerSettings):
    """The settings that only an `imap` trigger has."""

    imap: str | None = None
    every: Annotated[float, BeforeValidator(as_seconds), Field(gt=0, le=86_400)] = 10
    since: Annotated[date, Field(ge=date(1971, 1, 1))] | None = None

    def check_imap(self) -> None:
        """Raise `ValueError` unless these settings describe a mailbox."""
        self.check_server(self.imap or "", "imap")
        if self.user is None:
            raise ValueError("an `imap` trigger needs a `user`, and a `password_env` or a token")

    def imap_source(self, name: str, config: Path) -> Source:
        from lattice.triggers.imap.source import Imap

        url, owner = self.imap or "", f"the trigger `{name}`"
        folder = unquote(url.partition("://")[2].partition("/")[2]) or "INBOX"
        account = self.account(url, self.user or "", config.parent, owner)
        return Imap(account, folder, self.every, self.since)
