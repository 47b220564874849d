"""Real processes that start at the same moment."""

import asyncio
import inspect
import multiprocessing
import time
import traceback

FORK = multiprocessing.get_context("fork")
PATIENCE_SECONDS = 60


def together(*jobs):
    """Each job's result. A job is given `meet`, which waits until all the others call it."""

    def work(job, results):
        try:
            result = job(lambda: barrier.wait(PATIENCE_SECONDS))
            results.send((asyncio.run(result) if inspect.iscoroutine(result) else result, None))
        except BaseException:
            results.send((None, traceback.format_exc()))
            barrier.abort()

    barrier, pipes = FORK.Barrier(len(jobs)), [FORK.Pipe(duplex=False) for _ in jobs]
    pairs = zip(jobs, pipes, strict=True)
    processes = [FORK.Process(target=work, args=(job, pipe[1])) for job, pipe in pairs]
    for process in processes:
        process.start()
    try:
        ends = [r.recv() if r.poll(PATIENCE_SECONDS) else (None, "it hung") for r, _ in pipes]
    finally:
        for process in processes:
            process.kill()
            process.join()
    assert not (errors := [error for _, error in ends if error]), "\n".join(errors)
    return [result for result, _ in ends]


def until(condition):
    give_up = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < give_up, "it never came to pass"
        time.sleep(0.01)
