"""A cache of bounded size, for results whose arguments `functools.lru_cache` cannot take."""

from collections import OrderedDict
from threading import Lock
from typing import Generic, TypeVar

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")


class Recent(Generic[_Key, _Value]):
    """Keeps the values that were put in last. Threads may share it."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._values = OrderedDict[_Key, _Value]()
        self._lock = Lock()

    def get(self, key: _Key) -> _Value | None:
        return self._values.get(key)

    def put(self, key: _Key, value: _Value) -> None:
        with self._lock:
            self._values[key] = value
            if len(self._values) > self._size:
                self._values.popitem(last=False)

    def discard(self, key: _Key) -> None:
        with self._lock:
            self._values.pop(key, None)
