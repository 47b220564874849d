"""A server reads documents on several threads, which a forked probe does not have."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from lattice.lir.errors import FileError
from lattice.tables.guarded_reading import GuardedReading


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("LATTICE_CACHE", str(tmp_path))


def test_a_document_that_is_being_read_is_no_suspect(monkeypatch):
    monkeypatch.setattr(os, "fork", lambda: pytest.fail("it was probed"))
    begun, second_has_read = threading.Event(), threading.Event()

    def slowly():
        begun.set()
        second_has_read.wait(0.3)

    with ThreadPoolExecutor() as pool:
        first = pool.submit(GuardedReading().read, b"invoice", slowly)
        begun.wait()
        GuardedReading().read(b"invoice", second_has_read.set)
        first.result()
    assert second_has_read.is_set()


def test_a_probe_that_inherits_a_held_lock_is_made_anew(monkeypatch):
    if (child := os.fork()) == 0:
        GuardedReading().read(b"poison", lambda: os._exit(70))
    os.waitpid(child, 0)
    lock = threading.Lock()
    lock.acquire()

    def fork_and_release(fork=os.fork):
        if (child := fork()) and lock.locked():
            lock.release()
        return child

    monkeypatch.setattr(os, "fork", fork_and_release)
    with pytest.raises(FileError, match="kills the process"):
        GuardedReading().read(b"poison", lambda: lock.acquire() and os._exit(70))
