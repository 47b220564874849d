"""Whether the server works, and who the caller is."""

from importlib.metadata import version
from typing import Literal

from fastapi import APIRouter, Response

from lattice.lir.errors import LatticeError
from lattice.server.api.access import Role
from lattice.server.api.guard import PROBE
from lattice.server.api.service import Caller, Served
from lattice.server.api.shapes import View

VERSION = version("lattice-lre")

router = APIRouter(tags=["server"])
probe = APIRouter(include_in_schema=False)


class Health(View):
    status: Literal["ok"] = "ok"


class Session(View):
    role: Role
    project: str
    """The name of the project's folder."""
    version: str


@router.get("/health")
async def get_health(service: Served) -> Health:
    """Answers 503, with the cause, if the journal cannot be read."""
    service.engine.journal.has_program("")
    return Health()


@router.get("/session")
async def get_session(service: Served, role: Caller) -> Session:
    """What the token may do."""
    return Session(role=role, project=service.project.root.name, version=VERSION)


@probe.api_route(PROBE, methods=["GET", "HEAD"])
async def answer_probe(service: Served) -> Response:
    """It needs no token, so it gives no cause."""
    try:
        await get_health(service)
    except LatticeError:
        return Response("unavailable\n", 503, media_type="text/plain")
    return Response("ok\n", media_type="text/plain")
