"""Integers as sets of small numbers, whose unions and intersections take no Python loop."""

from collections.abc import Iterator


def places(bits: int) -> Iterator[int]:
    """Yield the set's members, largest first."""
    while bits:
        yield (place := bits.bit_length() - 1)
        bits ^= 1 << place
