"""Progress on standard error, in the same style as the hub's download bars."""

from collections.abc import Iterable, Sequence
from typing import TypeVar, cast

from huggingface_hub.utils.tqdm import tqdm

T = TypeVar("T")


def track(items: Sequence[T], title: str) -> Iterable[T]:
    return cast("Iterable[T]", tqdm(items, desc=title))
