"""Checksums on stored text. A database may not notice a changed byte, which could be in a sum."""

import zlib

from lattice.lir.values import Json, compact, parse


def seal(text: str, place: str = "") -> str:
    """Put a checksum before the text. It also covers the place where the text is stored."""
    return f"{zlib.crc32((place + text).encode()):08x}{text}"


def unseal(sealed: str, place: str = "") -> str:
    if seal(text := sealed[8:], place) != sealed:
        raise ValueError("the checksum does not match")
    return text


def dump(value: Json) -> str:
    return seal(compact(value))


def load(sealed: str | None) -> Json:
    return None if sealed is None else parse(unseal(sealed))


def seal_bytes(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(4) + data


def unseal_bytes(sealed: bytes) -> bytes:
    if zlib.crc32(data := sealed[4:]).to_bytes(4) != sealed[:4]:
        raise ValueError("the checksum does not match")
    return data
