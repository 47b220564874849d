"""The mail tool: its signature, whom it writes to, and when it must not answer."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from typing import cast

from lattice.contracts.tools import (
    BadArguments,
    HasFewConnections,
    SendsMail,
    ToolContext,
    ToolIdentity,
    ToolResult,
)
from lattice.documents.mail.addresses import parse_address
from lattice.documents.mail.own_ids import OwnId
from lattice.documents.mail.threads import Thread, unanswerable
from lattice.lir.program import Signature
from lattice.lir.schema import Schema, Validator
from lattice.lir.values import Json, digest, preview
from lattice.tools.identity import address_hash
from lattice.tools.mail import smtp
from lattice.tools.mail.composing import Draft
from lattice.util.mail_account import MailAccount
from lattice.util.threads import in_thread

MAX_ADDRESSES = 50
MAX_OWN_MAILS_IN_THREAD = 10
MAX_CONNECTIONS = 3
"""Microsoft 365 allows no more for one account."""

_TEXT: Schema = {"type": "string"}
_MAYBE_TEXT: Schema = {"type": ["string", "null"]}
_TEXTS: Schema = {"type": "array", "items": _TEXT}
_ADDRESSES: Schema = {"type": ["string", "array"], "items": _TEXT}
_THREAD: Schema = {
    "required": list(Thread.__annotations__),
    "properties": dict.fromkeys(Thread.__annotations__, _MAYBE_TEXT)
    | {"references": _TEXTS, "subject": _TEXT},
}
_ARGUMENTS: Schema = {
    "type": "object",
    "required": ["text"],
    "properties": {
        "to": _ADDRESSES | {"description": "An address, or a list. A reply needs none."},
        "cc": _ADDRESSES,
        "subject": _TEXT | {"description": "A reply needs none."},
        "text": _TEXT,
        # Checked at the call, so that a workflow need not declare a thread's fields.
        "in_reply_to": {"type": "object", "description": "The `thread` of the mail to answer."},
        "answered_by": _ADDRESSES | {"description": "Who else may answer: addresses or @domains."},
    },
    "additionalProperties": False,
}
_FIELDS: Schema = {
    "sent": {"type": "boolean"},
    "to": _TEXTS,
    "key": _TEXT | {"description": "The Message-ID, and its `reply` event's key. Empty if unsent."},
    "reason": _MAYBE_TEXT | {"description": "Why it was not sent."},
}
_RESULT: Schema = {
    "type": "object",
    "required": list(_FIELDS),
    "properties": _FIELDS,
    "additionalProperties": False,
}


@dataclass
class MailTool(SendsMail, HasFewConnections):
    """A tool that sends one mail, or replies to one."""

    account: MailAccount
    sender: tuple[str, str]
    """A name and an address."""
    reply_to: str | None
    description: str
    timeout: float

    def __post_init__(self) -> None:
        description = self.description or "Send a mail, or reply to one."
        self.signature = Signature(arguments=_ARGUMENTS, result=_RESULT, description=description)
        # A move to another server must not send every mail again.
        self.identity = ToolIdentity(
            f"mail:{address_hash(self.sender[1].lower())}", variant=self.account.address
        )
        self._reset()

    def _reset(self) -> None:
        self._connections, self._first = asyncio.Semaphore(MAX_CONNECTIONS), asyncio.Lock()
        self._works = False

    async def call(
        self, args: dict[str, Json], context: ToolContext, barred: Mapping[str, str] | None = None
    ) -> ToolResult:
        draft = self._draft(args)
        if reason := self._reason_not_to_send(draft, barred or {}):
            return ToolResult({"sent": False, "to": [], "key": "", "reason": reason})
        recipients = list(dict.fromkeys([*draft.to, *draft.cc]))
        answerers = [*recipients, *_addresses(args, "answered_by")]
        if len(answerers) > MAX_ADDRESSES:
            raise BadArguments(f"they name more than {MAX_ADDRESSES} addresses")
        call = digest([context.idempotency_key, args])
        message_id = str(OwnId.new(context.run_id, call, self.sender[1], answerers))
        envelope, content = (self.sender[1], recipients), draft.as_bytes(message_id)
        await in_thread(partial(smtp.send, self.account, *envelope, content, self.timeout))
        self._works = True
        return ToolResult({"sent": True, "to": [*recipients], "key": message_id, "reason": None})

    async def probe(self) -> str:
        await in_thread(partial(smtp.try_sender, self.account, self.sender[1], self.timeout))
        return f"{self.account.address} takes mail from {self.sender[1]}; none was sent"

    async def aclose(self) -> None:
        self._reset()  # A lock belongs to one event loop.

    @asynccontextmanager
    async def connection(self) -> AsyncIterator[None]:
        """Send mails one at a time until one has gone, so that a wrong password is tried once."""
        async with self._connections:
            async with self._first:
                if not self._works:
                    yield
                    return
            yield

    def _draft(self, args: dict[str, Json]) -> Draft:
        if "in_reply_to" in args and Validator(_THREAD).violations(args["in_reply_to"]):
            raise BadArguments("in_reply_to: give a mail's whole `thread` field, as {type: object}")
        thread = cast(Thread | None, args.get("in_reply_to"))
        to, subject = _addresses(args, "to"), cast(str | None, args.get("subject"))
        if not thread and not (to and subject):
            raise BadArguments("give `to` and `subject`, or a mail's `thread` as `in_reply_to`")
        if thread and thread["reply_to"] and "to" not in args:
            to = [_address("in_reply_to.reply_to", thread["reply_to"])]
        cc, text = _addresses(args, "cc"), cast(str, args["text"])
        return Draft(self.sender, to, cc, self.reply_to, subject, text, thread)

    def _reason_not_to_send(self, draft: Draft, barred: Mapping[str, str]) -> str | None:
        """Say why a mail could start a loop, or has nowhere to go."""
        thread = draft.answers
        barred = {**barred, **(unanswerable(thread) if thread else {})}
        for each in (*draft.to, *draft.cc):
            if reason := barred.get(each.lower()):
                return reason
        if not thread:
            return None
        if not draft.to:
            return "there is no address to reply to"
        own = {self.sender[1].lower(), (self.reply_to or "").lower()}
        if not own.isdisjoint(map(str.lower, draft.to)):
            return "the reply would go to this tool's own address"
        if sum(map(bool, map(OwnId.parse, thread["references"]))) >= MAX_OWN_MAILS_IN_THREAD:
            return f"the thread already has {MAX_OWN_MAILS_IN_THREAD} mails from Lattice"
        return None


def _addresses(args: dict[str, Json], name: str) -> list[str]:
    given = cast(str | list[str], args.get(name, []))
    return [_address(name, each) for each in ([given] if isinstance(given, str) else given)]


def _address(name: str, written: str) -> str:
    is_domain = name == "answered_by" and written.startswith("@")
    try:
        if is_domain:
            return parse_address(f"x{written}")[1].removeprefix("x")
        return parse_address(written)[1]
    except ValueError as error:
        raise BadArguments(f"{name}: {preview(written)} {error}; give several as a list") from None
