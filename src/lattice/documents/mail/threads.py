"""Reads from a mail's headers where it stands in its thread, and whether a program sent it."""

import re
from contextlib import suppress
from email.message import Message
from email.utils import getaddresses
from typing import Literal, TypedDict

from lattice.documents.mail.addresses import parse_address
from lattice.documents.mail.own_ids import OwnId

MAX_REFERENCES = 50
MESSAGE_ID = re.compile(r"<[!-;=?-~]{1,900}>")

Automatic = Literal["bounce", "auto_reply", "list", "generated"]
"""Why a mail must get no reply."""

_REASONS = {
    "bounce": "the mail is a bounce or a receipt",
    "auto_reply": "the mail is itself an automatic reply",
    "list": "the mail came through a mailing list",
    "generated": "the mail was sent by a program",
}
_NO_REPLY = re.compile(r"(^|[._+-])(no|do[._-]?not)[._-]?reply|^ne[._-]?pas[._-]?repondre", re.I)
_AWAY = re.compile(
    r"(\[[^\]]*\] *)?(auto(matic|mated)?[ -]?(reply|response)|auto(?=:)|out of (the )?office"
    r"( auto-?reply| reply)?|automatische antwort|abwesenheitsnotiz|abwesend|réponse automatique"
    r"|respuesta automática|risposta automatica|resposta automática|automatisch antwoord"
    r"|automatiskt? svar|autosvar|automaattinen vastaus|odpowiedź automatyczna"
    r"|automatická odpověď|автоматический ответ|自动回复|自动答复|自動回覆|自動応答|자동 회신)"
    r" *([:：(-]|re:|$)",
    re.IGNORECASE,
)


class Thread(TypedDict):
    """What is needed to answer a mail. It is a document's `thread` field."""

    message_id: str | None
    references: list[str]
    """The ids of the mails before it, oldest first."""
    subject: str
    sender: str | None
    reply_to: str | None
    automatic: Automatic | None


def thread_of(message: Message, subject: str) -> Thread:
    parents = MESSAGE_ID.findall(message.get("in-reply-to", ""))[:1]
    earlier = [x for x in MESSAGE_ID.findall(message.get("references", "")) if x not in parents]
    sender = _first_address(message, "from")
    thread: Thread = {
        "message_id": next(iter(MESSAGE_ID.findall(message.get("message-id", ""))), None),
        "references": shortened([*earlier, *parents]),
        "subject": subject,
        "sender": sender,
        "reply_to": _first_address(message, "reply-to") or sender,
        "automatic": None,
    }
    thread["automatic"] = _automatic(message, thread)
    return thread


def answered_id(thread: Thread) -> OwnId | None:
    """Return the id of the latest mail from Lattice that came before this one in its thread."""
    return next(filter(None, map(OwnId.parse, reversed(thread["references"]))), None)


def unanswerable(thread: Thread, reason: str | None = None) -> dict[str, str]:
    """Return the addresses of an automatic mail's sender, each with why it must get no reply."""
    reason = _REASONS.get(thread["automatic"] or "", reason)
    addresses = filter(None, (thread["sender"], thread["reply_to"]))
    return {each.lower(): reason for each in addresses} if reason else {}


def shortened(references: list[str]) -> list[str]:
    """Keep the first id of a long thread, which names it, and the latest ones."""
    return references[:1] + references[1:][1 - MAX_REFERENCES :]


def _first_address(message: Message, header: str) -> str | None:
    """Return the first address alone, so that no sender can have us write to many."""
    with suppress(RecursionError):  # Comments may be nested without end.
        for _, address in getaddresses(message.get_all(header, [])):
            with suppress(ValueError):
                return parse_address(address)[1]
    return None


def _automatic(message: Message, thread: Thread) -> Automatic | None:
    def word(header: str) -> str:
        return re.split(r"[\s;(]", message.get(header, "").lower())[0]

    sender, has_no_path = message.get("from", "").lower(), word("return-path") == "<>"
    # Billing systems also send as postmaster, or with no return path, but hardly both.
    is_from_a_server = "mailer-daemon" in sender or (has_no_path and "postmaster@" in sender)
    if message.get_content_type() == "multipart/report" or is_from_a_server:
        return "bounce"
    is_generated = (
        word("auto-submitted") not in ("", "no")
        or has_no_path
        or word("precedence") in ("bulk", "junk")
        or re.search(r"\b(all|autoreply)\b", message.get("x-auto-response-suppress", "").lower())
        or _NO_REPLY.search((thread["reply_to"] or "").partition("@")[0])
    )
    says_away = _AWAY.match(thread["subject"])
    if (
        word("auto-submitted") == "auto-replied"
        or "auto_reply" in (word("precedence"), word("x-precedence"))
        or any(name in message for name in ("x-autoreply", "x-autorespond"))
        or (says_away and thread["references"])
        or (is_generated and answered_id(thread))
    ):
        return "auto_reply"
    if word("precedence") == "list" or "list-id" in message or "list-unsubscribe" in message:
        return "list"
    return "generated" if is_generated or says_away else None
