"""The limits on one document, which it shares with everything that is attached to it."""

from dataclasses import dataclass, field

from lattice.lir.errors import FileError

MB = 2**20
MAX_DOCUMENT_BYTES = 100 * MB
MAX_CHARACTERS = 10_000_000
MAX_PIXELS = 120_000_000
"""Of one picture. A phone's 108-megapixel photo fits."""
MAX_DEPTH = 10
"""Of attachments inside attachments."""


def too_many_pixels() -> FileError:
    return FileError(
        f"it holds a picture of more than {MAX_PIXELS // 10**6} million pixels",
        fix="save it at a lower resolution",
    )


@dataclass(slots=True)
class Quota:
    """A limited amount of something that reading uses up."""

    limit: int
    unit: str
    used: int = 0

    @property
    def left(self) -> int:
        return self.limit - self.used

    def take(self, amount: int = 1) -> None:
        """Use up an amount, or refuse it if that much is not left. Call this before the work."""
        self.check(amount)
        self.used += amount

    def check(self, amount: int) -> None:
        """Refuse an amount if that much is not left."""
        if amount > self.left:
            raise FileError(
                f"it holds more than {self.limit:,} {self.unit}, the limit for one document",
                fix="split it",
            )


@dataclass(slots=True)
class Allowance:
    """What is left of each limit."""

    pages: Quota = field(default_factory=lambda: Quota(2000, "pages"))
    scanned_pages: Quota = field(default_factory=lambda: Quota(200, "scanned pages"))
    attachments: Quota = field(default_factory=lambda: Quota(500, "attachments"))
    unpacked_bytes: Quota = field(default_factory=lambda: Quota(250 * 10**6, "bytes when unpacked"))
    characters: Quota = field(default_factory=lambda: Quota(MAX_CHARACTERS, "characters"))
