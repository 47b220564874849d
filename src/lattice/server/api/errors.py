"""Turns every error into a status and a `Problem`."""

import logging
from collections.abc import Mapping, Sequence

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from lattice.lir.advice import options_in, spell_options
from lattice.lir.errors import JournalError, LatticeError
from lattice.lir.schema import Violation
from lattice.lir.values import path_text
from lattice.server.api.shapes import FieldProblem, Problem

log = logging.getLogger("lattice.serve")

_LONGEST_TEXT = 20_000
_MOST_FIELDS = 100
_STATUSES = {
    401: ("bad_signature",),
    403: ("not_assignee",),
    404: (
        *("unknown_run", "unknown_batch", "unknown_request", "unknown_step", "unknown_page"),
        *("unknown_trigger", "unknown_arrival"),
    ),
    409: (
        *("already_closed", "answer_recorded", "busy", "diverged", "not_owner", "superseded"),
        *("key_reused", "would_overwrite", "would_repeat", "no_repeat", "changed"),
        "already_approved",
    ),
    429: ("queue_full",),
}
_STATUS_OF = {code: status for status, codes in _STATUSES.items() for code in codes}
_HEADERS = {
    401: {"www-authenticate": "Bearer"},
    429: {"retry-after": "1"},
    503: {"retry-after": "1"},
}


class Refusal(LatticeError):
    """An error that carries its own HTTP status."""

    def __init__(
        self,
        status: int,
        code: str,
        message: str,
        *,
        fix: str = "",
        where: str = "",
        violations: Sequence[Violation] = (),
    ) -> None:
        super().__init__(message, fix=fix, where=where, code=code)
        self.status = status
        self.violations = violations


BUG = Refusal(500, "bug", "a bug in Lattice stopped this request", fix="see the server's log")


def as_parameters(text: str) -> str:
    """Name the options that a message mentions as a request's parameters, and no command."""
    return spell_options(text, lambda name: f"`{_parameter(name)}`", commands=False)


def _parameter(option: str) -> str:
    return option.replace("-", "_")


def problem_of(error: LatticeError) -> Problem:
    """Describe an error for a client, with its `violations` if it has any."""
    names = ("code", "message", "where", "fix")
    texts = {name: _sendable(as_parameters(getattr(error, name))) for name in names}
    fields = [
        FieldProblem(path=list(each.path), message=_sendable(each.message), rule=each.keyword)
        for each in getattr(error, "violations", ())[:_MOST_FIELDS]
    ]
    parameters = [_parameter(option) for option in options_in(error.fix)]
    return Problem(**texts, fields=fields, parameters=parameters)


def response_to(error: LatticeError, headers: Mapping[str, str] | None = None) -> Response:
    if isinstance(error, Refusal):
        status = error.status
    else:
        status = _STATUS_OF.get(error.code, 503 if isinstance(error, JournalError) else 422)
    headers = {**_HEADERS.get(status, {}), **(headers or {})}
    return Response(problem_of(error).model_dump_json(), status, headers, "application/json")


def handle_errors(app: FastAPI) -> None:
    @app.exception_handler(LatticeError)
    async def on_ours(_: Request, error: LatticeError) -> Response:
        return response_to(error)

    @app.exception_handler(Exception)
    async def on_bug(_: Request, __: Exception) -> Response:
        return response_to(BUG)  # It is raised again, and the guard logs it.

    @app.exception_handler(RequestValidationError)
    async def on_invalid(_: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        message = first["msg"].replace("Input", "it").removeprefix("Value error, ")
        fix = "/api/openapi.json describes each request"
        where = path_text(tuple(first["loc"]))
        return response_to(Refusal(422, "bad_request", message, where=where, fix=fix))

    @app.exception_handler(HTTPException)
    async def on_unrouted(request: Request, error: HTTPException) -> Response:
        status = error.status_code
        code = {404: "not_found", 405: "wrong_method"}.get(status, "bad_request")
        where = f"{request.method} {request.scope['path']}"
        return response_to(Refusal(status, code, error.detail.lower(), where=where), error.headers)


def _sendable(text: str) -> str:
    """Cut an error's text short and make it valid Unicode, as it may quote what it refuses."""
    cut = text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + "…"
    return cut.encode(errors="backslashreplace").decode()
