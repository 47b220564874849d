"""Tries everything that lattice.toml names, and says what to fix.

Each part is built by itself, so that one fault hides no other. No check calls a tool, starts a run,
or creates or upgrades a journal.
"""

import asyncio
import re
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing, nullcontext
from functools import partial
from pathlib import Path

from lattice.contracts.tools import ToolError
from lattice.lir.advice import spell_options
from lattice.lir.errors import ConfigError, LatticeError
from lattice.runtime.driving.engine import Engine
from lattice.runtime.setup.bindings import Provided
from lattice.runtime.setup.config import Config, find_config, load_config
from lattice.runtime.setup.masking import Masking
from lattice.service.doctor.checks import Check, Concern, Finding
from lattice.service.doctor.models import model_checks
from lattice.service.doctor.storage import StorageChecks
from lattice.service.doctor.tools import tool_checks
from lattice.service.doctor.unattended import notification_checks, trigger_checks

__all__ = ["Finding", "examine"]

_WHEN_TO_RESUME = re.compile(r",? then (resume|the same command).*|; `lattice resume`.*")
"""The end of a fix that is written for a stopped run."""


async def examine(
    path: Path | None, *, seconds: float, downloads: bool, notified: Sequence[str]
) -> AsyncGenerator[Finding, None]:
    """Yield a finding for each part of the set-up, in a fixed order. They are tried together."""
    path = path.resolve() if path else find_config(None)
    try:
        config = load_config(path)
        engine = Engine(Provided.of(None, (), ()), path, dry_run=True)
    except ConfigError as error:
        first, *each_setting = error.message.split("\n  ")
        for problem in each_setting or [first]:
            yield Finding("lattice.toml", "failed", problem, str(error.fix))
        return
    if path:
        yield Finding("lattice.toml", "ok", str(path))
    else:
        fix = "run this in your project's folder, give --config, or start one with `lattice init`"
        yield Finding("lattice.toml", "warning", "there is none here, so the defaults apply", fix)
    async with aclosing(engine):
        checks = _checks(engine, config, path, downloads, notified)
        run = partial(_run, seconds, asyncio.Lock(), Masking(config).message)
        tasks = [asyncio.create_task(run(check)) for check in checks]
        try:
            for task in tasks:
                yield await task
        finally:
            for task in tasks:
                task.cancel()


def _checks(
    engine: Engine, config: Config, path: Path | None, downloads: bool, notified: Sequence[str]
) -> list[Check]:
    return [
        *model_checks(config, path.parent if path else Path.cwd(), downloads=downloads),
        *(tool_checks(config, path) if path else ()),
        *(trigger_checks(engine, config, path) if path else ()),
        *notification_checks(config, notified),
        *StorageChecks(config, engine.where).all(),
    ]


async def _run(
    seconds: float, turn: asyncio.Lock, masked: Callable[[str], str], check: Check
) -> Finding:
    def line(text: str) -> str:
        spelt = spell_options(text, lambda name: f"`{name.replace('-', '_')}`")
        return _WHEN_TO_RESUME.sub("", " ".join(masked(spelt).split()))

    limit = seconds * check.patience
    try:
        async with turn if check.is_exclusive else nullcontext(), asyncio.timeout(limit):
            return Finding(check.subject, "ok", line(await check.attempt()))
    except Concern as concern:
        return Finding(check.subject, "warning", line(concern.message), line(concern.fix))
    except TimeoutError:
        problem = f"it did not answer within {limit:g} s"
        fix = "check its address and the network, or raise --timeout"
    except LatticeError as error:
        problem, fix = error.message, error.fix
    except (ToolError, OSError) as error:
        problem, fix = str(error), ""
    except Exception as error:  # A driver's own error must not hide the other findings.
        problem, fix = f"{type(error).__name__}: {error}", ""
    fix = fix or "check its settings in lattice.toml, and that its server is running"
    return Finding(check.subject, "failed", line(problem), line(fix))
