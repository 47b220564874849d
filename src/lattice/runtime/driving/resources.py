"""What an engine works with: one journal, the configurations in use, and their programs."""

import logging
import os
import time
from collections.abc import Callable
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self, TypedDict
from weakref import WeakKeyDictionary

from lattice import compiler
from lattice.contracts.event_codec import decode
from lattice.contracts.events import Event, RunStarted
from lattice.contracts.journal import Journal
from lattice.contracts.runs import RunRecord
from lattice.lir.diagnostics import Report
from lattice.lir.errors import ConfigError, UsageError
from lattice.lir.people import People
from lattice.lir.program import Policy, Program
from lattice.runtime.driving.log import Recorder
from lattice.runtime.driving.opening import gather, open_placed
from lattice.runtime.driving.streaming import TokenHub
from lattice.runtime.ledger.backfill import fill_ledger
from lattice.runtime.ledger.matching import CallLedger
from lattice.runtime.ledger.origins import needs_origin
from lattice.runtime.setup.bindings import Bindings, Provided
from lattice.runtime.setup.checking import Checked, Runnable, check
from lattice.runtime.setup.config import find_config, placement_of
from lattice.runtime.setup.live_sections import live_people
from lattice.runtime.storage.placement import Placement, placement_at
from lattice.runtime.storage.stores import Stores
from lattice.telemetry import start_telemetry

if TYPE_CHECKING:
    from lattice.runtime.driving.dispatching import Dispatcher


class Options(TypedDict, total=False):
    dry_run: bool
    """Call only `read` tools, and keep runs in a journal in memory."""
    creates_journal: bool
    """If False, a journal that does not exist is taken to be empty."""
    discovers_config: bool
    """If False, a lattice.toml beside a workflow is not looked for."""


class _LastCheck(NamedTuple):
    checked: Checked
    revision: int
    bindings: Bindings
    policies: tuple[Policy, ...]
    people: People

    def is_current(self, workflow: "compiler.Workflow") -> bool:
        is_unchanged = self.revision == compiler.revision_of(workflow)
        now = self.bindings.policies.current(), self.bindings.people.current()
        return is_unchanged and (self.policies, self.people) == now


class Resources:
    """Opens the journal and the configurations on first use, and caches checked workflows."""

    def __init__(
        self,
        provided: Provided,
        config: str | os.PathLike[str] | None = None,
        journal: str | os.PathLike[str] | None = None,
        *,
        dry_run: bool = False,
        creates_journal: bool = True,
        discovers_config: bool = True,
    ) -> None:
        self.tokens = TokenHub()
        self.listeners: list[Callable[[Event], None]] = [self.tokens.observe]
        self.tell: Callable[[str], None] = logging.getLogger("lattice").warning
        """Hears of trouble that is being waited out, such as a cluster with no worker."""
        self.telemetry = start_telemetry()
        if self.telemetry.is_on:
            self.listeners.append(self.telemetry.observe)
        self._provided, self._owns_models = provided, True
        self._journal_argument = journal
        self._config = None if config is None else Path(config).resolve()
        self._is_placed = journal is not None or config is not None or not discovers_config
        self._discovers_config = discovers_config
        self.where = (
            placement_of(self._config or find_config(None))
            if journal is None
            else placement_at(journal)
        )
        self.is_dry_run, self._creates_journal = dry_run, creates_journal
        self.stores = Stores(lambda: self.journal)
        if dry_run:
            self.stores.only_read(lambda: self.where)
        self._bindings: dict[Path | None, Bindings] = {}
        self._checked: WeakKeyDictionary[compiler.Workflow, _LastCheck]
        self._checked = WeakKeyDictionary()
        self._places: WeakKeyDictionary[compiler.Workflow, Placement | None] = WeakKeyDictionary()
        self._has_written_runs = False
        self._proofs: dict[object, Report] = {}
        self._runnables: dict[tuple[str, str | None], Runnable] = {}
        self._without_tools: dict[str, Runnable] = {}
        self._has_python_workflows = False
        self._people = cache(live_people)

    async def aclose(self) -> None:
        self.tokens.close()
        if cluster := vars(self).pop("cluster", None):
            await cluster.aclose()
        for bindings in self._bindings.values():
            await bindings.tools.aclose()
        if self._owns_models:
            await self._provided.aclose()
        await self.stores.aclose()
        self.close_journal()
        await self.telemetry.flush()

    def for_dry_run(self) -> Self:
        """Return a dry-run engine with the same set-up, which borrows this one's open models."""
        other = type(self)(
            self._provided,
            self._config,
            self._journal_argument,
            dry_run=True,
            discovers_config=self._discovers_config,
        )
        other._owns_models, other.tell = False, self.tell
        return other

    @cached_property
    def recorder(self) -> Recorder:
        """Open the journal on first use, so that checking a workflow leaves none behind."""
        is_real = not self.is_dry_run and (self._creates_journal or self.where.may_exist())
        return Recorder(
            open_placed(self.where if is_real else Placement()), self.listeners, self.tokens
        )

    @cached_property
    def ledger(self) -> CallLedger:
        return CallLedger(self.journal)

    @cached_property
    def real_ledger(self) -> CallLedger:
        """For a dry run, whose own journal is empty: the ledger that a real run would use."""
        fill_ledger(journal := self.stores.journal)
        return CallLedger(journal, is_read_only=True)

    @property
    def journal(self) -> Journal:
        return self.recorder.journal

    @cached_property
    def cluster(self) -> "Dispatcher | None":
        """The way to the workers, or None where this process drives its own runs."""
        if self.journal.outbox is None or self.where.cluster is None:
            return None
        from lattice.runtime.driving.dispatching import Dispatcher

        return Dispatcher(self.where.cluster, self.journal, lambda message: self.tell(message))

    def check(self, workflow: "compiler.Workflow") -> Checked:
        if not isinstance(workflow, compiler.Workflow):
            problem = f"a Workflow is wanted, not a {type(workflow).__name__}"
            raise UsageError(problem, fix="read a file with Workflow.load(path)")
        last = self._checked.get(workflow)
        checked = last.checked if last and last.is_current(workflow) else None
        if checked is None:
            beside = workflow.path if self._discovers_config else None
            bindings = self._bound(self._config or find_config(beside))
            self._places[workflow] = self._place_of(workflow, bindings.path)
            policies, people = bindings.policies.current(), bindings.people.current()
            began, checked = time.time(), check(workflow, bindings, self._proofs)
            program = checked.linked.program.hash if checked.linked else None
            self.telemetry.verified(workflow.name, program, checked.report, began)
            revision = compiler.revision_of(workflow)
            self._checked[workflow] = _LastCheck(checked, revision, bindings, policies, people)
            if linked := checked.linked:
                self._runnables[linked.program.hash, linked.config] = linked
                brought = compiler.functions_in(workflow) or compiler.agents_in(workflow)
                self._has_python_workflows |= bool(brought or linked.own_types)
        if (wanted := self._places[workflow]) and checked.linked:
            self._follow(wanted, checked.linked.program)
        return checked

    def people(self) -> People:
        """Return the people of the journal's project. It loads no other part of lattice.toml."""
        beside_a_workflow = next(filter(None, self._bindings), None)
        return self._people(self._config or self.where.config or beside_a_workflow).current()

    def forget_programs(self) -> None:
        """Read workflows and stored programs anew, since their examples have changed."""
        self.forget_checks()
        self._runnables.clear()

    def forget_checks(self) -> None:
        self._checked.clear()

    @property
    def bindings(self) -> Bindings:
        """What names mean in a workflow that has no file."""
        return self._bound(self._config or find_config(None))

    def stored(self, program: str, config: str | None) -> Runnable:
        """Return the program that a run began with, whatever has become of its file."""
        if (program, config) not in self._runnables:
            bindings = self._bound(self._config or self._local_config(config))
            loaded = self.program(program)
            self._runnables[program, config] = Runnable(loaded, bindings, bindings.tools)
        return self._runnables[program, config]

    def loaded(self, run: RunRecord) -> Runnable | None:
        """Return a run's program, if this process has already checked or run it."""
        return self._runnables.get((run.program, run.config))

    def without_tools(self, program: str) -> Runnable:
        """Return a stored program with no tools, for a cancel, which calls nothing."""
        if program not in self._without_tools:
            self._without_tools[program] = Runnable(self.program(program), self._bound(None), {})
        return self._without_tools[program]

    def runnable_for(self, run: RunRecord) -> Runnable:
        runnable = self.stored(run.program, run.config)
        began = decode(next(self.journal.runs.events(run.run_id)))
        assert isinstance(began, RunStarted)
        runnable.bindings.require_models(began.model_classes)
        is_named = self._config is not None and self.cluster is None  # A worker always names one.
        is_equipped = runnable.bindings.has_models_from_python or is_named
        return replace(runnable, lacks_models=began.has_python_models and not is_equipped)

    def program(self, digest: str) -> Program:
        return Program.model_validate(self.journal.get_program(digest))

    def keep(self, program: Program) -> None:
        if not self.journal.has_program(program.hash):
            self.journal.put_program(program.hash, program.model_dump(mode="json"))

    def workers_for(self, runnable: Runnable) -> "Dispatcher | None":
        """Return the workers, or None if it uses parts passed in Python, which no worker has."""
        return None if self.cluster is None or _uses_python(runnable) else self.cluster

    def _workers_for_stored(self, run: RunRecord) -> "Dispatcher | None":
        """As `workers_for`, but a process that only hands the run on need not load its tools."""
        if self.cluster is None or self.journal.runs.must_cancel(run.run_id):
            return None
        if self._has_python_parts():
            return self.workers_for(self.stored(run.program, run.config))
        return self.cluster

    def _has_python_parts(self) -> bool:
        given = self._provided
        return bool(given.models or given.tools or given.agents or self._has_python_workflows)

    def _has_journal(self) -> bool:
        return "recorder" in vars(self) or (not self.is_dry_run and self.where.may_exist())

    def close_journal(self) -> None:
        """Close the journal, which is opened again on its next use."""
        if recorder := vars(self).pop("recorder", None):
            recorder.journal.close()
        for name in ("ledger", "real_ledger", "cluster"):
            vars(self).pop(name, None)

    def _place_of(self, workflow: "compiler.Workflow", config: Path | None) -> Placement | None:
        """Return the journal of a workflow's project, unless the caller has chosen one."""
        if self._is_placed or workflow.path is None:
            return None
        return placement_of(config, (workflow.name, workflow.path))

    def _follow(self, wanted: Placement, program: Program) -> None:
        """Use the journal of a workflow's project. Once runs are written, it cannot change."""
        is_open = "recorder" in vars(self) and not self.is_dry_run
        if wanted.journal is None and self.where.journal:
            return  # The lattice.toml in the current folder names a server.
        if wanted == self.where:
            if is_open and wanted.project and wanted.project != self.where.project:
                gather(wanted.project)
        elif is_open and (self._has_written_runs or self.where.journal):
            if wanted.project and not needs_origin(program):
                return
            if wanted.project and self.where.path and not wanted.may_exist():
                wanted.project.share(self.where.path)
            if wanted.project and wanted.project.is_shared_with(self.where.path):
                return
            raise ConfigError(
                f"the workflow's project has its own journal, but {self.where} is in use already",
                where=str(wanted.config or wanted),
                fix="give its lattice.toml with --config, or use a Runtime for each project",
            )
        elif is_open:
            self.close_journal()
        self.where = wanted

    def _local_config(self, config: str | None) -> Path | None:
        """Find a run's lattice.toml on this machine, as the run may have begun on another,
        or before its project was moved.
        """
        if config and Path(config).is_file():
            return Path(config)
        if self.where.config or not config:
            return self.where.config
        project = self.where.project
        return (project and project.config_after_move(Path(config))) or Path(config)

    def _bound(self, config: Path | None) -> Bindings:
        if config not in self._bindings:
            self._bindings[config] = Bindings(config, self._provided, self.stores)
        return self._bindings[config]


def has_all_it_needs(runnable: Runnable) -> bool:
    program = runnable.program
    has_tools = all(name in runnable.tools for name in program.tools)
    has_agents = program.agents.keys() <= runnable.bindings.agents.keys()
    has_types = program.python_types <= runnable.python_types.keys()
    return (
        has_tools
        and has_agents
        and has_types
        and not (runnable.lacks_models and runnable.model_classes())
    )


def _uses_python(runnable: Runnable) -> bool:
    program, bindings = runnable.program, runnable.bindings
    if (
        runnable.own_agents
        or runnable.own_types
        or (bindings.has_models_from_python and runnable.model_classes())
    ):
        return True
    if not bindings.from_python.isdisjoint([*program.tools, *program.agents]):
        return True
    brings_tools = runnable.tools is not bindings.tools
    return brings_tools and any(name not in bindings.tools for name in program.tools)
