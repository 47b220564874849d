"""Wall time, CPU time and memory."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple

LATTICE = [sys.executable, "-m", "lattice.cli"]


class Took(NamedTuple):
    """The wall time, CPU time and memory of one measurement."""

    wall: float
    cpu: float
    """Seconds, over all threads and the kernel."""
    megabytes: float | None = None


def median(samples: list[Took]) -> Took:
    """Return the median times, with the most memory that any sample held."""
    wall, cpu, megabytes = zip(*samples, strict=True)
    most = None if None in megabytes else max(megabytes)
    return Took(statistics.median(wall), statistics.median(cpu), most)


def time_call(function, *args):
    wall, cpu = time.perf_counter(), time.process_time()
    result = function(*args)
    return Took(time.perf_counter() - wall, time.process_time() - cpu), result


def megabytes_of(usage) -> float:
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def time_command(command, folder, home=None, allowed=(0,)) -> Took:
    """Time a whole process. Unless it is given a `home`, it starts a new journal."""
    with tempfile.TemporaryDirectory() as new, tempfile.TemporaryFile() as said:
        began, env = time.perf_counter(), os.environ | {"LATTICE_HOME": str(home or new)}
        child = subprocess.Popen(command, cwd=folder, env=env, stdout=said, stderr=said)
        _, status, usage = os.wait4(child.pid, 0)
        wall, child.returncode = time.perf_counter() - began, status
        if os.waitstatus_to_exitcode(status) not in allowed:
            said.seek(0)
            sys.exit(f"{' '.join(command)} failed:\n{said.read().decode()[-2000:]}")
    return Took(wall, usage.ru_utime + usage.ru_stime, megabytes_of(usage))
