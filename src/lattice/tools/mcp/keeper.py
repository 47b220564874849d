"""Runs a server's command, and ends it when Lattice ends, even by SIGKILL.

A server should exit when its input closes, but a busy or careless one does not. This runs as a
script, as the leader of the process group that the SDK makes: `keeper.py PARENT COMMAND...`.

It runs only on POSIX; on Windows the SDK's job object does the same. A portable walk of the process
tree would not do: it cannot find what a server started once that server has exited.
"""

import os
import signal
import subprocess
import sys
import threading
import time

_POLL_SECONDS = 0.2
_GRACE_SECONDS = 2.0


def _watch(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(_POLL_SECONDS)
    for ending in (signal.SIGTERM, signal.SIGKILL):
        time.sleep(_GRACE_SECONDS)
        os.killpg(os.getpid(), ending)


def main(parent: str, *command: str) -> None:
    signal.signal(signal.SIGTERM, lambda *_: None)  # The group is asked to stop; we go last.
    threading.Thread(target=_watch, args=(int(parent),), daemon=True).start()
    try:
        server = subprocess.Popen(command)
        status = server.wait()
        ending = f"killed by signal {-status}" if status < 0 else f"exit status {status}"
    except OSError as error:
        ending = f"`{command[0]}` cannot be run: {error.strerror}"
    try:
        os.write(2, f"\n({ending})\n".encode(errors="replace"))
    finally:
        os.killpg(os.getpid(), signal.SIGKILL)  # Whatever the server started and left behind.


if __name__ == "__main__":
    main(*sys.argv[1:])
