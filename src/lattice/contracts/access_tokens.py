"""People's own tokens, as a journal stores them. It holds only their hashes."""

from typing import NamedTuple, Protocol


class TokenRecord(NamedTuple):
    """One token that was issued to a person."""

    digest: str
    """The token's SHA-256, in hexadecimal."""
    person: str
    issued_at: float

    @property
    def id(self) -> str:
        """Return the start of the hash, by which the token is listed and revoked."""
        return self.digest[:8]


class AccessTokens(Protocol):
    """The tokens that have been issued and not revoked."""

    def add(self, token: TokenRecord) -> None: ...

    def person_with(self, digest: str) -> str | None:
        """Return the person to whom the token with this hash was issued."""

    def all(self) -> list[TokenRecord]:
        """Return every token, oldest first."""

    def remove(self, digest: str) -> None: ...
