"""Writes a mail. No text that is given can become a header or a recipient."""

import re
from dataclasses import dataclass
from email.charset import QP, Charset
from email.header import Header
from email.message import Message
from email.policy import compat32
from email.utils import formataddr, formatdate

from lattice.documents.mail.threads import MESSAGE_ID, Thread, shortened

MAX_SUBJECT = 500

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_UTF8 = Charset("utf-8")
_UTF8.body_encoding = QP


@dataclass(frozen=True, slots=True)
class Draft:
    """A mail whose addresses have been checked."""

    sender: tuple[str, str]
    """A name and an address."""
    to: list[str]
    cc: list[str]
    reply_to: str | None
    subject: str | None
    text: str
    answers: Thread | None

    def as_bytes(self, message_id: str) -> bytes:
        headers: dict[str, str | Header | None] = {
            "From": formataddr(self.sender),
            "To": ", ".join(self.to),
            "Cc": ", ".join(self.cc),
            "Reply-To": self.reply_to,
            "Subject": _subject_header(self.subject or self._reply_subject()),
            "Date": formatdate(localtime=True),
            "Message-ID": message_id,
            **self._thread_headers(),
            # The first is RFC 3834's, and Exchange heeds only the second.
            "Auto-Submitted": "auto-replied" if self.answers else "auto-generated",
            "X-Auto-Response-Suppress": "OOF, AutoReply",
        }
        # The newer policies decode `=?…?=` in what they are given, and encode a long id.
        message = Message()
        for name, value in headers.items():
            if value:
                message[name] = value  # type: ignore[assignment]
        message.set_payload(self.text, _UTF8)
        return message.as_bytes(policy=compat32.clone(linesep="\r\n"))

    def _reply_subject(self) -> str:
        subject = self.answers["subject"] if self.answers else ""
        return subject if subject.lower().startswith("re:") else f"Re: {subject}"

    def _thread_headers(self) -> dict[str, str]:
        if not self.answers:
            return {}
        parent = "".join(MESSAGE_ID.findall(self.answers["message_id"] or "")[:1])
        references = MESSAGE_ID.findall(" ".join([*self.answers["references"], parent]))
        return {"In-Reply-To": parent, "References": " ".join(shortened(references))}


def _subject_header(subject: str) -> Header:
    line = " ".join(_CONTROLS.sub(" ", subject).split())
    if len(line) > MAX_SUBJECT:
        line = line[: MAX_SUBJECT - 1] + "…"
    is_plain = line.isascii() and "=?" not in line
    return Header(line, "us-ascii" if is_plain else "utf-8", header_name="Subject")
