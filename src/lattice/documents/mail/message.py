"""A mail in neither MIME's form nor Outlook's, and how it becomes a document."""

import codecs
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace

from lattice.documents.context import ReadContext
from lattice.documents.document import Document
from lattice.documents.mail.logos import is_logo
from lattice.documents.mail.replies import newest_part
from lattice.documents.mail.threads import Thread
from lattice.lir.values import Json
from lattice.text.decoding import detect_encoding, tidy

# Mail programs name the smaller charset and write the larger one.
_SUPERSETS = {
    "iso8859-1": "cp1252",
    "iso8859-9": "cp1254",
    "tis-620": "cp874",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "euc_kr": "cp949",
    "shift_jis": "cp932",
    "iso2022_jp": "iso2022_jp_ext",
    "big5": "cp950",
}
_NOT_CHARSETS = {"idna", "punycode", "unicode-escape", "raw-unicode-escape"}
_LONGEST_NAME = 200


@dataclass(slots=True)
class Attachment:
    """A file that a mail carries, or a mail that it forwards."""

    name: str
    content: "bytes | Callable[[], Mail]"
    """A forwarded mail is parsed only once its depth is known to be within the limit."""
    content_id: str = ""
    is_inline: bool = False


@dataclass(slots=True)
class Mail:
    """A mail's decoded headers, body and attachments."""

    headers: dict[str, str] = field(default_factory=dict)
    """By the names of a document's fields."""
    texts: list[str] = field(default_factory=list)
    """The parts of the body, as text."""
    markup: str = ""
    """The body's HTML, which says how large each picture is shown."""
    attachments: list[Attachment] = field(default_factory=list)
    thread: Thread | None = None


def mail_document(mail: Mail, reading: ReadContext) -> Document:
    """Read a mail's attachments, and return the whole as a document."""
    text = tidy(_storable("\n\n".join(filter(None, map(tidy, mail.texts)))))
    fields: dict[str, Json] = {
        name: tidy(_storable(value)) or None for name, value in mail.headers.items()
    }
    if mail.thread and not reading.depth:  # An attached mail was not sent to us.
        fields["thread"] = {**mail.thread, "subject": fields["subject"] or ""}
    document = Document(reading.name, text, fields | {"reply": newest_part(text)})
    for number, each in enumerate(mail.attachments, 1):
        name = _last_segment(each.name) or f"attachment-{number}"
        if not isinstance(each.content, bytes):
            document.attachments.append(_forwarded(name, each.content, reading))
        elif not is_logo(each.content, each.content_id, each.is_inline, mail.markup):
            document.attachments.append(reading.attachment(name, each.content))
    return document


def _forwarded(name: str, parse: Callable[[], Mail], reading: ReadContext) -> Document:
    """Read a mail that has no bytes of its own, under the same limits as any attachment."""

    def read(_: bytes, inner: ReadContext) -> Document:
        return mail_document(parse(), replace(inner, reader=reading.reader))

    return replace(reading, reader=read).attachment(name, b"")


def _last_segment(name: str) -> str:
    """Make a sender's name for a file harmless to a tool that would save the file under it."""
    last = re.split(r"[/\\:]", name)[-1]
    return "".join(filter(str.isprintable, " ".join(last.split()))).strip(" .")[-_LONGEST_NAME:]


def _storable(text: str) -> str:
    """Remove what no journal can hold: NULs and halves of surrogate pairs."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").replace("\0", "")


def decoded(data: bytes, charset: str | None) -> str:
    """Decode by the declared charset, or as a text file is where that is missing or wrong."""
    with suppress(LookupError, ValueError):
        name = codecs.lookup(re.sub("^x-|-i$", "", charset or "ascii")).name
        if name not in _NOT_CHARSETS:
            return data.decode(_SUPERSETS.get(name, name)).removeprefix("\ufeff")
    return data.decode(detect_encoding(data) or "utf-8", "replace").removeprefix("\ufeff")


def address(name: str, mailbox: str) -> str:
    """Write `Name <mailbox>`, quoting a name that could be taken for more addresses."""
    name = " ".join(name.split())
    if not name or not mailbox or name == mailbox:
        return mailbox or name
    if re.search(r'[,;<>@"]', name):
        name = '"{}"'.format(re.sub(r'["\\]', r"\\\g<0>", name))
    return f"{name} <{mailbox}>"
