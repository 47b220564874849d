"""The `Idempotency-Key` header, which makes a request that starts something safe to repeat."""

from typing import Annotated

from fastapi import Header

from lattice.lir.values import Json, digest
from lattice.service import ChosenId

IdempotencyKey = Annotated[str | None, Header(min_length=1, max_length=255)]

_KEY_DIGITS, _BODY_DIGITS = 16, 8


def chosen_id(key: str | None, asked: Json, prefix: str = "run_") -> ChosenId | None:
    """Make an id from hashes of the key and of what was asked, so that a repeat gets the same."""
    if key is None:
        return None
    return ChosenId(prefix + digest(key)[:_KEY_DIGITS], digest(asked)[:_BODY_DIGITS])
