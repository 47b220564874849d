"""Reads one mail address strictly, so that no text can stand for two."""

import re

_ATOM = r"[A-Za-z0-9#$&'*+/=?^_`{|}~-]+"  # With `%` or `!`, some servers pass a mail on elsewhere.
_LABEL = r"[a-z0-9](?:[a-z0-9-]*[a-z0-9])?"
_ADDRESS = re.compile(rf"{_ATOM}(?:\.{_ATOM})*@{_LABEL}(?:\.{_LABEL})*")
_NAMED = re.compile(r'("(?:[^"\\]|\\.)*" *|[^,;<>@"]*)<([^<>]*)>')
_LONGEST_ADDRESS = 254
_LONGEST_WRITTEN = 1000


def parse_address(written: str) -> tuple[str, str]:
    """Return the name and the address in `Ann <ann@example.com>`, or raise `ValueError`."""
    name, address = "", written.strip()
    if len(address) > _LONGEST_WRITTEN or len(address.splitlines()) > 1:
        raise ValueError("is not one mail address")
    if named := _NAMED.fullmatch(address):
        name, address = re.sub(r'\\(.)|"', r"\1", named[1]).strip(), named[2].strip()
    user, _, domain = address.rpartition("@")
    address = f"{user}@{_ascii_domain(domain)}"
    # A mail program would decode `=?…?=`, and so show another address.
    if len(address) > _LONGEST_ADDRESS or not _ADDRESS.fullmatch(address) or "=?" in address:
        raise ValueError("is not one mail address")
    return name, address


def _ascii_domain(domain: str) -> str:
    if domain.isascii():
        return domain.lower()
    import idna  # Python's own codec would turn straße.de into another domain, strasse.de.

    try:
        return idna.encode(domain, uts46=True).decode()
    except idna.IDNAError:
        return ""
