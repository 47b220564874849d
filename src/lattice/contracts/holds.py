"""Holds: what a restored journal may not know to have been done."""

from collections.abc import Collection
from typing import Protocol

EVERYTHING = ""
"""The subject of a hold on every run. Any other hold is on one run's or batch's id."""


class Holds(Protocol):
    """The holds that a restore leaves. None is added while a process is running workflows."""

    def since(self, subjects: Collection[str] | None = None) -> float | None:
        """Return the time of the backup that the oldest hold on these, or on anything, is from."""

    def add(self, subject: str, since: float) -> None: ...

    def release(self, *, everything: bool) -> int:
        """Stop holding new work, and return how many runs and batches are still held.

        Those that could still make a call stay held, unless `everything` is to be released.
        """
