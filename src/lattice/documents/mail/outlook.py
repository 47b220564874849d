"""Reads Outlook's saved mail (.msg): a compound file with a stream for each property (MS-OXMSG)."""

import datetime as dt
import re
import struct
from email.message import Message
from functools import partial
from io import BytesIO
from typing import Any

from lattice.documents.context import ReadContext
from lattice.documents.document import Document
from lattice.documents.html import html_text
from lattice.documents.mail.message import Attachment, Mail, address, decoded, mail_document
from lattice.documents.mail.mime import parse_mail, signed_content
from lattice.documents.mail.threads import thread_of

_COMPOUND_FILE = bytes.fromhex("d0cf11e0a1b11ae1")
_PROPERTIES = "__properties_version1.0"

_MESSAGE_CLASS, _SUBJECT, _SENT, _MESSAGE_ID, _HEADERS = 0x001A, 0x0037, 0x0039, 0x1035, 0x007D
_PLAIN, _RTF, _HTML = 0x1000, 0x1009, 0x1013
_BODY_CODE_PAGE, _CODE_PAGE = 0x3FDE, 0x3FFD
_RECIPIENT_TYPE, _TO = 0x0C15, 1
_DATA, _SHORT_NAME, _LONG_NAME, _DISPLAY_NAME, _CONTENT_ID = 0x3701, 0x3704, 0x3707, 0x3001, 0x3712
# Each is a name, an internet address, and an address that may be Exchange's own.
_AUTHOR = (0x0042, 0x5D02, 0x0065)
_SENDER = (0x0C1A, 0x5D01, 0x0C1F)
_RECIPIENT = (_DISPLAY_NAME, 0x39FE, 0x3003)
_CHARSETS = {65001: "utf-8", 50220: "iso-2022-jp", 51932: "euc-jp", 20866: "koi8-r"} | {
    28590 + part: f"iso-8859-{part}" for part in range(1, 16)
}


class _Storage:
    """The properties of a mail, a recipient or an attachment."""

    def __init__(
        self, file: Any, entry: Any, path: list[str], reading: ReadContext, header_bytes: int
    ) -> None:
        self._file, self._path, self._reading = file, path, reading
        self._entries = {each.name: each for each in entry.kids}
        table = self._stream(_PROPERTIES)[header_bytes:]
        rows = struct.iter_unpack("<2xH4xQ", table[: len(table) // 16 * 16])
        self._numbers: dict[int, int] = dict(rows)
        self.charset = self.charset_at(_CODE_PAGE)

    def number(self, key: int) -> int:
        return self._numbers.get(key, 0) & 0xFFFFFFFF

    def charset_at(self, key: int) -> str | None:
        return _CHARSETS.get(page, f"cp{page}") if (page := self.number(key)) else None

    def time(self, key: int) -> str:
        if not (ticks := self._numbers.get(key)):
            return ""
        since = dt.timedelta(seconds=ticks // 10**7)
        return (dt.datetime(1601, 1, 1, tzinfo=dt.UTC) + since).isoformat()

    def binary(self, key: int) -> bytes:
        return self._stream(f"__substg1.0_{key:04X}0102")

    def text(self, key: int) -> str:
        if wide := self._stream(f"__substg1.0_{key:04X}001F"):
            return wide.decode("utf-16-le", "replace").rstrip("\0")
        return decoded(self._stream(f"__substg1.0_{key:04X}001E").rstrip(b"\0"), self.charset)

    def person(self, keys: tuple[int, int, int]) -> str:
        name, *mailboxes = map(self.text, keys)
        return address(name.strip("'"), next((each for each in mailboxes if "@" in each), ""))

    def children(self, prefix: str, header_bytes: int = 8) -> list["_Storage"]:
        children = [
            _Storage(self._file, entry, [*self._path, name], self._reading, header_bytes)
            for name, entry in sorted(self._entries.items())
            if name.startswith(prefix)
        ]
        for child in children:
            child.charset = child.charset or self.charset
        return children

    def _stream(self, name: str) -> bytes:
        if name not in self._entries:
            return b""
        # Streams may share their sectors, so a small file can claim any number of bytes.
        self._reading.allowance.unpacked_bytes.take(self._entries[name].size)
        return bytes(self._file.openstream([*self._path, name]).read())


def is_outlook(data: bytes) -> bool:
    return data.startswith(_COMPOUND_FILE) and _PROPERTIES.encode("utf-16-le") in data


def read_outlook(data: bytes, reading: ReadContext) -> Document:
    from olefile import OleFileIO

    with OleFileIO(BytesIO(data)) as file:
        return mail_document(_mail_of(_Storage(file, file.root, [], reading, 32)), reading)


def _mail_of(message: _Storage) -> Mail:
    attachments = [_attachment(each) for each in message.children("__attach_version1.0_")]
    first = attachments[0].content if attachments else None
    if "smime" in message.text(_MESSAGE_CLASS).lower() and isinstance(first, bytes):
        # Outlook keeps a signed mail whole, as MIME or as DER, in its only attachment.
        mail = parse_mail(signed_content(first) if first.startswith(b"\x30") else first)
    else:
        mail = Mail(attachments=attachments)
        mail.markup, plain = _bodies(message)
        mail.texts = [html_text(mail.markup) or plain]
    recipients = message.children("__recip_version1.0_")
    to = (x.person(_RECIPIENT) for x in recipients if x.number(_RECIPIENT_TYPE) & 0xF == _TO)
    # Only the headers that it came with know the sender's time zone.
    as_sent = parse_mail(re.sub(r"\A[^:\n]*\n", "", message.text(_HEADERS)).encode())
    received, mail.thread = as_sent.headers, as_sent.thread
    mail.headers = {
        "from": received["from"] or message.person(_AUTHOR) or message.person(_SENDER),
        "to": ", ".join(to) or received["to"],
        "subject": message.text(_SUBJECT),
        "date": received["date"] or message.time(_SENT),
        "message_id": message.text(_MESSAGE_ID) or received["message_id"],
    }
    if not received["from"]:  # Mail within one Exchange may come with no headers.
        known = Message()
        known["from"], known["message-id"] = mail.headers["from"], mail.headers["message_id"]
        mail.thread = thread_of(known, mail.headers["subject"])
    return mail


def _bodies(message: _Storage) -> tuple[str, str]:
    """Return the body as HTML and as plain text. Either may be empty."""
    from compressed_rtf import decompress
    from striprtf.striprtf import rtf_to_text

    plain = message.text(_PLAIN)
    markup = decoded(message.binary(_HTML), message.charset_at(_BODY_CODE_PAGE))
    if (markup := markup or message.text(_HTML)) or not (packed := message.binary(_RTF)):
        return markup, plain
    rtf = decompress(packed).decode("latin-1")
    if "\\fromhtml" not in rtf[:200]:
        return "", plain or rtf_to_text(rtf, errors="replace")
    # HTML is wrapped in RTF: its tags are groups, and what only RTF needs is marked (MS-OXRTFEX).
    rtf = re.sub(r"\\htmlrtf1?(?!\d).*?(\\htmlrtf0 ?|\Z)", "{}", rtf, flags=re.DOTALL)
    return rtf_to_text(re.sub(r"\\\*\\htmltag\d+ ?", "", rtf), errors="replace"), plain


def _attachment(stored: _Storage) -> Attachment:
    name = stored.text(_LONG_NAME) or stored.text(_SHORT_NAME) or stored.text(_DISPLAY_NAME)
    for inner in stored.children(f"__substg1.0_{_DATA:04X}000D", header_bytes=24):
        if inner.text(_MESSAGE_CLASS):
            return Attachment(name, partial(_mail_of, inner))
    content_id = stored.text(_CONTENT_ID)
    return Attachment(name, stored.binary(_DATA), content_id, is_inline=bool(content_id))
