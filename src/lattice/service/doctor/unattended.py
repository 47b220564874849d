"""Checks of triggers and of the addresses that are notified."""

from collections.abc import Iterator, Sequence
from contextlib import aclosing
from functools import partial
from pathlib import Path

from lattice.contracts.tools import Probed
from lattice.lir.errors import LatticeError, UsageError
from lattice.notifications.channel import Channel
from lattice.runtime.driving.engine import Engine
from lattice.runtime.setup.config import Config
from lattice.runtime.setup.notify_settings import AddressBook
from lattice.runtime.setup.trigger_setup import TriggerSettings, source_of
from lattice.service.arrivals import require_readable
from lattice.service.doctor.checks import Check, Concern
from lattice.service.intake import checked_workflow
from lattice.service.notifications import send_test
from lattice.util.threads import in_thread


def trigger_checks(engine: Engine, config: Config, path: Path) -> Iterator[Check]:
    for name, settings in config.triggers.items():
        yield Check(f"triggers.{name}", partial(_try_source, name, settings, path))
        attempt = partial(in_thread, partial(_check_workflow, engine, settings, path))
        yield Check(f"triggers.{name}.workflow", attempt, is_exclusive=True, patience=3)


def notification_checks(config: Config, notified: Sequence[str]) -> Iterator[Check]:
    """Yield a check of each destination. Only those in `notified` are sent a message."""
    book = AddressBook(config.notify, config.people)
    for name in dict.fromkeys([*book.addresses, *notified]):
        attempt = partial(in_thread, partial(_try_destination, book, name, name in notified))
        yield Check(f"notify.{name}", attempt, is_exclusive=True)


async def _try_source(name: str, settings: TriggerSettings, path: Path) -> str:
    async with aclosing(source_of(name, settings, path)) as source:
        await in_thread(source.check)
        found = f"; {await source.probe()}" if isinstance(source, Probed) else ""
        return source.describe() + found


def _check_workflow(engine: Engine, settings: TriggerSettings, path: Path) -> str:
    try:
        _ = engine.bindings
    except LatticeError:
        problem = f"{settings.workflow} was not checked, since a tool or an agent does not load"
        raise Concern(problem, "mend that first") from None
    try:
        runnable = checked_workflow(engine, settings, path)
    except LatticeError as error:
        if error.code != "check":
            raise
        problem = f"{settings.workflow} has errors"
        raise UsageError(
            problem, fix=f"see them with `lattice check {settings.workflow}`"
        ) from None
    require_readable(runnable, settings)
    return f"{settings.workflow} passes its check"


def _try_destination(book: AddressBook, name: str, sends: bool) -> str:
    if sends:
        send_test(book, name)
        return "a test message was sent"
    Channel(book.url_of(name))
    return "its address is well formed; no message was sent"
