"""A refund desk over HTTP.

With FastAPI and uvicorn installed, run in this folder: uvicorn --factory app:create_app
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, Request
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from refunds import Ticket, refund, workflow

from lattice import LatticeError, Model, Run, Runtime

# Any other code, such as a full disk's, is not the client's fault.
STATUS_BY_CODE = {
    "unknown_run": 404,
    "unknown_request": 404,
    "already_closed": 409,
    "invalid_answer": 422,
}


class Question(BaseModel):
    request_id: str
    run_id: str
    ask: str
    permits: list[dict[str, Any]]
    deadline: float | None


class Answer(BaseModel):
    value: Any
    by: str
    """A real service takes this from its log-in."""


async def current_runtime(request: Request) -> Runtime:
    return request.state.runtime


Lattice = Annotated[Runtime, Depends(current_runtime)]
routes = APIRouter()


# Every route is `async`, since a Runtime belongs to the event loop that opened it.
@routes.post("/refunds", status_code=202)
async def start_refund(ticket: Ticket, runtime: Lattice) -> Run:
    """Returns once the run is safely stored. It goes on in the background."""
    return await runtime.start(workflow, ticket)


@routes.get("/refunds/{run_id}")
async def get_refund(run_id: str, runtime: Lattice) -> Run:
    return await runtime.get(run_id)


@routes.get("/inbox", response_model=list[Question])
async def list_questions(runtime: Lattice) -> Any:
    return await runtime.inbox(workflow)


@routes.post("/inbox/{request_id}")
async def answer_question(request_id: str, answer: Answer, runtime: Lattice) -> Run:
    """Returns once the run has ended, or must wait again."""
    return await runtime.answer(request_id, answer.value, by=answer.by)


def create_app(model: Model | None = None) -> FastAPI:
    """With no model, the one in lattice.toml is used, or else the embedded default."""

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, Runtime]]:
        # Runs from before a restart find their tools here.
        async with Runtime(models=model, tools=[refund]) as runtime:
            if not (report := await runtime.check(workflow)).is_safe:
                raise RuntimeError(str(report))
            recovery = asyncio.create_task(runtime.resume_all())
            yield {"runtime": runtime}
            recovery.cancel()

    app = FastAPI(title="Refund desk", lifespan=lifespan)
    app.include_router(routes)

    @app.exception_handler(LatticeError)
    async def explain(_: Request, error: LatticeError) -> JSONResponse:
        if error.code not in STATUS_BY_CODE:
            raise error
        body = {"code": error.code, "detail": error.message}
        return JSONResponse(body, STATUS_BY_CODE[error.code])

    return app
