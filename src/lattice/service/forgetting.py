"""Forgetting a customer: finds all that mentions them, and erases it once that is confirmed."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AsyncExitStack, aclosing, closing
from dataclasses import dataclass
from pathlib import Path

from lattice.journal.forgetting.findings import Findings
from lattice.journal.forgetting.tables import JournalErasure
from lattice.journal.restoring import replaced_journals
from lattice.journal.sql import SqlJournal
from lattice.journal.sql.memory import SqlMemory
from lattice.journal.sqlite import SqliteJournal
from lattice.lir.advice import Advice, Option
from lattice.lir.errors import JournalError, UsageError
from lattice.lir.program import Program
from lattice.memory import values
from lattice.memory.redis import RedisStore
from lattice.runtime.driving.engine import Engine
from lattice.runtime.ledger.backfill import fill_ledger
from lattice.runtime.people.overwriting import examples_files
from lattice.runtime.storage.placement import local_placement
from lattice.runtime.storage.project_journal import journal_in
from lattice.service.forgetting_files import FileErasure, folders_of
from lattice.service.recovery import Recovery
from lattice.text.mentions import Mentions

_MERGED = ".lattice/journal.merged.db"


@dataclass(frozen=True)
class Forgotten:
    """What mentions a customer, and whether it has been erased."""

    is_erased: bool
    counts: dict[str, int]
    """By kind, such as `runs` or `examples`."""
    samples: dict[str, list[str]]
    """The first few of each kind, with the words that matched. Empty once they are erased."""
    unfinished: list[str]
    """The runs, rows and arrivals whose work erasing gives up."""
    left: list[str]
    """What has to be erased in another way, each with the reason."""


class Forgetting:
    """Erases a customer from a service's journal, memory, examples and caches."""

    def __init__(self, engine: Engine, recovery: Recovery) -> None:
        self._engine, self._recovery = engine, recovery

    async def forget(
        self, texts: Sequence[str], confirm: Callable[[Forgotten], bool], *, cancel: bool
    ) -> Forgotten:
        """Find what mentions any of the texts, and erase it if `confirm` then agrees.

        Without `cancel`, raise and change nothing if some of it is unfinished work.
        """
        mentions, findings = Mentions(texts), Findings()
        where = self._engine.where
        if where.path and not (where.may_exist() or self._engine.bindings.path):
            fix = "run it in the project's folder, or give its lattice.toml"
            raise UsageError("there is no project here", where=str(where), fix=fix)
        journal, files = self._engine.journal, FileErasure(mentions, findings)
        assert isinstance(journal, SqlJournal)
        async with AsyncExitStack() as opened:
            erasures = [own := JournalErasure(journal, mentions, findings, is_live=True)]
            own.find(files.in_payload)
            stores: list[SqlMemory | RedisStore] = [journal.memory]
            if redis := self._redis():
                stores.append(await opened.enter_async_context(aclosing(redis)))
            for path in self._set_aside():
                try:
                    other = opened.enter_context(closing(SqliteJournal(path)))
                    fill_ledger(other)
                    erasure = JournalErasure(other, mentions, findings, is_live=False)
                    erasure.find(files.in_payload)
                    erasures.append(erasure)
                    stores.append(other.memory)
                except JournalError:
                    findings.left.append(f"{path} is an old journal that cannot be read: delete it")
            entries = [(each, await _find_in_memory(each, mentions, findings)) for each in stores]
            programs = (Program.model_validate(document) for _, document in own.programs())
            files.find(self._project, (path for each in programs for path in examples_files(each)))

            if not confirm(_report(findings, is_erased=False)):
                return _report(findings, is_erased=False)
            if findings.unfinished and not cancel:
                raise _unfinished(findings.unfinished)
            for run_id in own.unfinished_runs:
                await self._recovery.cancel(run_id)
            files.erase()  # First, so that no new run takes the examples up again.
            for store, keys in entries:
                for scope, key in keys:
                    await store.delete(scope, key)
            if redis:
                await redis.expire()
            for erasure in erasures:
                erasure.erase()
                erasure.compact()
        self._engine.forget_programs()
        return _report(findings, is_erased=True)

    @property
    def _project(self) -> Path:
        where, config = self._engine.where, self._engine.bindings.path
        return config.parent if config else where.project.folder if where.project else Path.cwd()

    def _redis(self) -> RedisStore | None:
        settings = self._engine.bindings.config.memory
        return RedisStore(settings.url()) if settings.redis or settings.redis_env else None

    def _set_aside(self) -> Iterator[Path]:
        """Yield the journals that a merge, a restore or a move to PostgreSQL has left behind."""
        where = self._engine.where
        home = where.path or local_placement(where.config).path
        inner = (folder for folder, _ in folders_of(self._project))
        found = {folder / _MERGED for folder in (*self._project.parents, Path.cwd(), *inner)}
        found = {each for each in found if each.is_file() and journal_in(each.parents[1]) == home}
        if home:
            found |= {home, home.with_suffix(".merged.db"), *replaced_journals(home)}
        yield from sorted(each for each in found if each != where.path and each.is_file())


async def _find_in_memory(
    store: SqlMemory | RedisStore, mentions: Mentions, findings: Findings
) -> list[tuple[str, str]]:
    found = []
    for scope in await store.scopes():
        for key, value, about, _ in await store.entries(scope):
            text = about[1:].decode() if about.startswith(values.TEXT) else None
            if mention := mentions.in_value([*scope.split("/"), key, text, values.decode(value)]):
                findings.add("memory", scope + key, mention)
                found.append((scope, key))
    return found


def _report(findings: Findings, *, is_erased: bool) -> Forgotten:
    samples, unfinished = ({}, []) if is_erased else (findings.samples, findings.unfinished)
    return Forgotten(is_erased, dict(findings.counts), samples, unfinished, list(findings.left))


def _unfinished(work: list[str]) -> UsageError:
    more = f", and {len(work) - 1:,} more" if len(work) > 1 else ""
    return UsageError(
        f"nothing was erased, because some of it is unfinished: {work[0]}{more}",
        fix=Advice("let it finish, or give it up with ", Option("cancel")),
        code="unfinished",
    )
