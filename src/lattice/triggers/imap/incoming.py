"""Works out from a mail's bytes which mail it is, and what kind.

A mail is known by what its sender wrote: four headers, and the decoded content of every part. So
it is the same under another UID, or with other trace headers, but a reused id hides no mail.
"""

import hashlib
import re
from dataclasses import dataclass, replace
from email.message import Message

from lattice.documents.mail.mime import decoded_words, parse_message
from lattice.documents.mail.replies import newest_part
from lattice.documents.mail.threads import Thread, thread_of
from lattice.lir.values import digest

_NAMING_HEADERS = ("message-id", "from", "date", "subject")
_COMPARED_BYTES = 20_000


@dataclass(frozen=True, slots=True)
class Incoming:
    """A mail as the trigger sees it. Its attachments are read only when its run starts."""

    key: str
    thread: Thread
    words: str
    """A hash of the sender's own words, without numbers such as a ticket's or the time."""
    files: str
    """A hash of its attached files, or empty if it has none."""
    is_notification: bool
    """Lattice sent it to tell someone of a question or a fault."""
    is_forged: bool
    """A server on the way found that its `From` fails the domain's DMARC check."""

    @property
    def label(self) -> str:
        subject, sender = self.thread["subject"][:200], self.thread["sender"]
        return f"{subject or '(no subject)'}, from {sender or 'an unknown sender'}"


def examine(content: bytes) -> Incoming:
    """Describe a mail, or a block of its headers. Even one that cannot be parsed gets a key."""
    try:
        return _described(parse_message(content))
    except Exception:  # The intake reads it too, and shows why it cannot.
        return replace(_described(Message()), key=_hash(content))


def _described(message: Message) -> Incoming:
    parts = list(message.walk())
    leaves = [(part, _content(part)) for part in parts if not part.is_multipart()]
    headers = [[_header(part, name) for name in _NAMING_HEADERS] for part in parts]
    texts = (data for part, data in leaves if not _is_file(part))
    words = newest_part(next(texts, b"")[:_COMPARED_BYTES].decode("latin-1"))
    files = [_hash(data) for part, data in leaves if _is_file(part)]
    return Incoming(
        key=digest([list(filter(any, headers)), [_hash(data) for _, data in leaves]]),
        thread=thread_of(message, _header(message, "subject")),
        words=digest(re.sub(r"\S*\d\S*", "", words))[:8],
        files=digest(files)[:8] if files else "",
        is_notification=message.get("x-application") == "Lattice",
        is_forged="dmarc=fail" in " ".join(message.get_all("authentication-results", [])).lower(),
    )


def _header(part: Message, name: str) -> str:
    text = decoded_words(part.get(name, "")).encode(errors="replace").decode()
    return " ".join(text.replace("\0", "").split())  # PostgreSQL stores no NUL.


def _content(part: Message) -> bytes:
    """Decode a part. Servers change a text's line ends, and add one at its end."""
    data = part.get_payload(decode=True)
    data = data if isinstance(data, bytes) else b""
    return data.replace(b"\r\n", b"\n").rstrip() if part.get_content_maintype() == "text" else data


def _is_file(part: Message) -> bool:
    """Tell a file from the body, and from the pictures in a signature."""
    kind = part.get_content_maintype()
    is_shown = kind == "text" or (kind == "image" and "content-id" in part)
    is_signature = part.get_content_subtype().endswith("-signature")
    return not is_signature and (not is_shown or part.get_content_disposition() == "attachment")


def _hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
