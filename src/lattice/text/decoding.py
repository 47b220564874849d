"""Turns a file's bytes into text, in the same way for tables and documents."""

import unicodedata

# What office programs save in. Given every encoding, chardet mistakes short files for rare ones.
_USUAL_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *(f"cp{page}" for page in (874, 932, 949, 950, *range(1250, 1259))),
    "gb18030",
)


def detect_encoding(data: bytes) -> str | None:
    """Return the name of the encoding that the bytes are in, or None if they are not text."""
    import chardet

    return chardet.detect(
        data, max_bytes=len(data) or 1, include_encodings=_USUAL_ENCODINGS, compat_names=False
    )["encoding"]


def tidy(text: str) -> str:
    """Even out what differs between programs: line ends, padding, and how accents are stored."""
    if text.isascii() and text.isprintable():
        return text.strip()
    lines = text.replace("\r\n", "\n").replace("\r", "\n").strip().split("\n")
    return unicodedata.normalize("NFC", "\n".join(line.rstrip() for line in lines))
