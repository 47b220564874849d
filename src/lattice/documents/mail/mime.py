"""Reads mail in the internet's format (.eml)."""

import re
from email import message_from_bytes
from email.headerregistry import HeaderRegistry
from email.message import Message
from email.policy import Compat32
from email.utils import getaddresses, parsedate_to_datetime
from functools import partial
from typing import Any

from lattice.documents.context import ReadContext
from lattice.documents.document import Document
from lattice.documents.html import html_text
from lattice.documents.mail.message import Attachment, Mail, address, decoded, mail_document
from lattice.documents.mail.threads import thread_of
from lattice.lir.errors import FileError

MAX_PARTS = 5000
_LONGEST_HEADER = 64_000

_HEADER = re.compile(rb"([!-9;-~]+):[^\r\n]*(?:(?:\r\n?|\n)[ \t][^\r\n]*)*(?:\r\n?|\n|\Z)")
_OF_TRANSPORT = {
    b"mime-version",
    b"message-id",
    b"received",
    b"return-path",
    b"content-type",
    b"content-transfer-encoding",
}
_OF_PEOPLE = {b"from", b"to", b"cc", b"bcc", b"reply-to", b"subject", b"date"}
_BEFORE_HEADERS = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:From .*\n)?")
_SIGNATURE = re.compile(r"application/(x-)?(pgp|pkcs7)-signature|application/applefile")
_SMIME = re.compile(r"application/(x-)?pkcs7-mime")
_HEADERS = HeaderRegistry()


class _Policy(Compat32):
    """Gives headers unfolded and otherwise as written.

    The newer policies parse each header strictly, which is slow and fails on some real mail.
    """

    def header_fetch_parse(self, name: str, value: str) -> str:
        raw = value[:_LONGEST_HEADER].strip().encode("utf-8", "surrogateescape")
        return re.sub(r"[\r\n]+[ \t]?", " ", raw.decode() if raw.isascii() else decoded(raw, None))


def is_mail(data: bytes) -> bool:
    """Say whether the data begins with a mail's headers, and not with lines like `Total: 5`."""
    at, names = _start(data), set()
    while header := _HEADER.match(data, at):
        names.add(header[1].lower())
        at = header.end()
    if names & _OF_TRANSPORT:
        return bool(names & _OF_PEOPLE) or len(names & _OF_TRANSPORT) > 1
    has_only_mail_headers = all(name in _OF_PEOPLE or name.startswith(b"x-") for name in names)
    return has_only_mail_headers and b"from" in names and len(names) > 1 and b"@" in data[:at]


def _start(data: bytes) -> int:
    before = _BEFORE_HEADERS.match(data)
    return before.end() if before else 0


def read_mail(data: bytes, reading: ReadContext) -> Document:
    return mail_document(parse_mail(data), reading)


def parse_mail(data: bytes) -> Mail:
    return _mail_of(parse_message(data))


def parse_message(data: bytes) -> Message:
    """Split a mail into its headers and parts, and decode none of them."""
    parts = 0

    def new_part(policy: Any) -> Message:
        nonlocal parts
        if (parts := parts + 1) > MAX_PARTS:
            raise FileError(f"the mail has more than {MAX_PARTS:,} parts", fix="split it")
        return Message(policy)

    if b"\n" not in data:
        data = data.replace(b"\r", b"\n")
    policy = _Policy(message_factory=new_part)
    return message_from_bytes(data[_start(data) :], policy=policy)


def _mail_of(message: Message) -> Mail:
    mail = Mail(
        {
            "from": _addresses(message.get_all("from", [])),
            "to": _addresses(message.get_all("to", [])),
            "subject": decoded_words(message.get("subject", "")),
            "date": _date(message.get("date", "")),
            "message_id": message.get("message-id", ""),
        }
    )
    mail.thread = thread_of(message, mail.headers["subject"])
    mail.texts = _body(message, mail)
    return mail


def decoded_words(header: str) -> str:
    """Decode a header's encoded words, such as `=?utf-8?q?M=C3=A4rz?=`."""
    return str(_HEADERS("subject", header)) if "=?" in header else header


def _addresses(headers: list[str]) -> str:
    pairs = [pair for pair in getaddresses(headers) if any(pair)]
    if not pairs or not all("@" in mailbox for _, mailbox in pairs):
        return decoded_words(", ".join(headers))
    return ", ".join(address(decoded_words(name), mailbox) for name, mailbox in pairs)


def _date(header: str) -> str:
    try:
        sent = parsedate_to_datetime(header)
    except (ValueError, OverflowError):
        return ""
    return sent.isoformat() + ("" if sent.tzinfo else "+00:00")


def _body(part: Message, mail: Mail) -> list[str]:
    """Return the texts that a mail program would show of a part, and add its files to `mail`."""
    kind = part.get_content_type()
    children: list[Message] = part.get_payload() if part.is_multipart() else []  # type: ignore[assignment]
    if kind == "multipart/encrypted":
        raise _encrypted()
    if kind == "multipart/alternative" and children:
        # The last form is the richest, and the plain one is often only a link to it.
        forms = [_body(x, mail) for x in children if x.get_content_type() != "text/calendar"]
        return next((texts for texts in reversed(forms) if any(map(str.strip, texts))), [])
    if kind in ("message/rfc822", "message/global") and children:
        mail.attachments.append(_forwarded(part, children[0]))
        return []
    if kind.startswith("message/"):  # A report on a mail's delivery, as lists of headers.
        return ["\n".join(f"{name}: {value}" for name, value in x.items()) for x in children]
    if children:
        return [text for child in children for text in _body(child, mail)]
    return [] if _SIGNATURE.fullmatch(kind) else _leaf(part, mail)


def _forwarded(part: Message, inner: Message) -> Attachment:
    name = decoded_words(
        part.get_filename("") or inner.get("subject", "mail").replace(":", "") + ".eml"
    )
    if part.get("content-transfer-encoding", "").strip().lower() == "base64":
        # The standard forbids this, so the parser took the encoded mail for a body.
        inner["content-transfer-encoding"] = "base64"
        return Attachment(name, _content(inner))
    return Attachment(name, partial(_mail_of, inner))


def _leaf(part: Message, mail: Mail) -> list[str]:
    kind, content = part.get_content_type(), _content(part)
    name, charset = decoded_words(part.get_filename("")), part.get_content_charset()
    is_inline = part.get_content_disposition() != "attachment"
    if _SMIME.fullmatch(kind):
        return _body(parse_message(signed_content(content)), mail)
    if is_inline and not name and kind == "text/html":
        mail.markup += (markup := decoded(content, charset))
        return [html_text(markup)]
    # A multipart whose boundary is lost is shown as it stands.
    if is_inline and not name and kind.startswith(("text/plain", "multipart/")):
        text = decoded(content, charset)
        if str(part.get_param("format")).lower() == "flowed":
            text = _reflowed(text, deletes_space=str(part.get_param("delsp")).lower() == "yes")
        return [text]
    if charset and kind in ("text/plain", "text/csv"):
        content = decoded(content, charset).encode(errors="replace")
    content_id = part.get("content-id", "").strip("<> ")
    mail.attachments.append(Attachment(name, content, content_id, is_inline))
    return []


def _content(part: Message) -> bytes:
    content = part.get_payload(decode=True)
    return content if isinstance(content, bytes) else b""


def signed_content(data: bytes) -> bytes:
    """Return the mail inside an S/MIME signature, which is not verified."""
    from asn1crypto.cms import ContentInfo

    envelope = ContentInfo.load(data)
    if envelope["content_type"].native != "signed_data":
        raise _encrypted()
    return bytes(envelope["content"]["encap_content_info"]["content"])


def _encrypted() -> FileError:
    return FileError("the mail is encrypted", fix="save a decrypted copy from your mail program")


def _reflowed(text: str, *, deletes_space: bool) -> str:
    """Join the lines that `format=flowed` broke, each of which ends in a space (RFC 3676)."""
    pieces: list[str] = []
    open_depth = None
    for line in re.split(r"\r?\n", text):
        depth = len(line) - len(line.lstrip(">"))
        content = line[depth:].removeprefix(" ")
        if depth != open_depth or content == "-- ":
            pieces.append("\n" + ">" * depth + " " * bool(depth))
        flows = content.endswith(" ") and content != "-- "
        pieces.append(content[:-1] if flows and deletes_space else content)
        open_depth = depth if flows else None
    return "".join(pieces)
