"""Finds the question that a route names, if its caller may see it."""

from functools import lru_cache

from lattice.contracts.mailbox import RequestRecord
from lattice.lir.errors import ConfigError
from lattice.lir.nodes import Node
from lattice.lir.people import People
from lattice.lir.values import Json, digest
from lattice.runtime.people import mailbox
from lattice.runtime.people.mailbox import InvalidAnswer
from lattice.runtime.people.plain_words import plain_problem
from lattice.runtime.people.questions import Request
from lattice.runtime.reading.steps import node_of
from lattice.server.api.access import Identity
from lattice.server.api.errors import Refusal
from lattice.service import Service
from lattice.service.unsure import is_row_question


def find_question(service: Service, caller: Identity, request_id: str) -> RequestRecord:
    """Return the question with this id. A call in doubt is treated as if it were not there.

    For a reviewer, so is an unsure row or a question that is assigned to someone else. The admin
    may read any question, since its run's own page shows as much.
    """
    is_admin = caller.role == "admin"
    if is_row_question(request_id):
        record = service.unsure.lookup(request_id) if is_admin else None
    else:
        record = service.inbox.lookup(request_id)
    may_see = record and (is_admin or caller.reviewer.may_answer(record))
    if record is None or not may_see or not mailbox.is_question(record):
        raise Refusal(404, "unknown_request", "there is no such request", fix="see the inbox")
    return record


def with_context(service: Service, record: RequestRecord) -> tuple[Request, Node | None]:
    """Return a question with its input, and the node that it corrects."""
    run = service.runs.lookup(record.run_id)
    request = Request.of(record, run.input if run else None)
    if not run or not request.corrects:
        return request, None
    beside = node_of(request.step).removesuffix(request.node) + request.corrects
    return request, _nodes(service, run.program).get(beside)


def version_of(record: RequestRecord) -> str:
    """Return a digest of what an answer rests on. An unsure row's changes if it is run again."""
    asked = Request.of(record)
    return digest([asked.schema, asked.input, asked.permits, asked.candidate, asked.options])[:16]


@lru_cache(maxsize=4096)
def is_trial(service: Service, run_id: str) -> bool:
    """Remember `Inbox.is_trial`, which reads the whole run, as the inbox is polled."""
    return service.inbox.is_trial(run_id)


def readable_people(service: Service) -> People:
    """Return the people, or nobody if lattice.toml is broken, which must stop no shared token."""
    try:
        return service.people.current()
    except ConfigError:
        return People()


def problem_with(record: RequestRecord, value: Json) -> str | None:
    """Say in plain words why a value is no valid answer, if it is not."""
    try:
        mailbox.validate_answer(record, value)
    except InvalidAnswer as error:
        return plain_problem(error.problem, error.details, mailbox.question_in(record).schema)
    return None


@lru_cache(maxsize=16)
def _nodes(service: Service, program: str) -> dict[str, Node]:
    return dict(service.workflows.program(program).graph.walk())
