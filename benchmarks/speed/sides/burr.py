"""Burr, which makes an application for each run. With `persists`, it saves state in SQLite."""

from contextlib import contextmanager
from itertools import pairwise
from threading import Lock

from burr.core import ApplicationBuilder, State, action
from burr.core.graph import GraphBuilder
from burr.core.parallelism import MapActions, MapStates
from burr.core.persistence import SQLitePersister


@action(reads=["given"], writes=["given"])
def add_one(state: State) -> State:
    return state.update(given=state["given"] + 1)


class _Gathering:
    reads = writes = property(lambda self: ["given"])

    def reduce(self, state, states):
        return state.update(given=[each["given"] for each in states])


class Parallel(_Gathering, MapActions):
    def __init__(self, steps):
        super().__init__()
        self._steps = steps

    def actions(self, state, inputs, context):
        return (add_one for _ in range(self._steps))

    def state(self, state, inputs):
        return state


class Each(_Gathering, MapStates):
    def action(self, state, inputs):
        return add_one

    def states(self, state, context, inputs):
        return (state.update(given=n) for n in state["given"])


@contextmanager
def _running(actions, folder, persists=False):
    names = list(actions)
    graph = GraphBuilder().with_actions(**actions).with_transitions(*pairwise(names)).build()

    def run(given):
        builder = ApplicationBuilder().with_graph(graph).with_entrypoint(names[0])
        if persists:
            builder = builder.with_state_persister(persister)
        _, _, state = builder.with_state(given=given).build().run(halt_after=names[-1:])
        return state["given"]

    shared = {"check_same_thread": False}
    with _ThreadSafe(str(folder / "states.db"), connect_kwargs=shared) as persister:
        persister.initialize()
        yield run


class _ThreadSafe(SQLitePersister):
    """Parallel actions save from several threads, which one connection cannot take at once."""

    _lock = Lock()

    def save(self, *args, **keywords):
        with self._lock:
            super().save(*args, **keywords)


def chain(steps, folder, **options):
    return _running({f"s{step}": add_one for step in range(steps)}, folder, **options)


def parallel(steps, folder, **options):
    return _running({"all": Parallel(steps)}, folder, **options)


def each(items, folder, **options):
    return _running({"each": Each()}, folder, **options)
