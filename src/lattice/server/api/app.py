"""Puts the routes together. `python -m lattice.server.api.app` prints the OpenAPI document."""

import json
from typing import Any

from fastapi import FastAPI
from starlette.types import ASGIApp

from lattice.server.api.access import Access
from lattice.server.api.errors import handle_errors
from lattice.server.api.guard import RequestGuard
from lattice.server.api.routes import (
    answers,
    batches,
    events,
    health,
    inbox,
    learning,
    notifications,
    originals,
    overview,
    previews,
    run_actions,
    runs,
    signals,
    steps,
    teach,
    triggers,
    workflows,
)
from lattice.server.api.shapes import Problem
from lattice.server.api.state import ServerState
from lattice.server.api.studio import Studio

_ROUTERS = (
    health,
    workflows,
    runs,
    run_actions,
    events,
    steps,
    previews,
    batches,
    inbox,
    signals,
    answers,
    originals,
    learning,
    overview,
    teach,
    triggers,
    notifications,
)
_PROBLEMS: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Problem, "description": "The request was refused, for the cause given."},
    503: {"model": Problem, "description": "The journal cannot be reached. Try again."},
}


def create_app(server: ServerState, access: Access) -> ASGIApp:
    app = _routes()
    app.state.server = server
    return RequestGuard(app, access, server.service.people)


def _routes() -> FastAPI:
    app = FastAPI(
        title="Lattice",
        version=health.VERSION,
        openapi_url="/api/openapi.json",
        docs_url=None,  # Both viewers load scripts from outside.
        redoc_url=None,
        redirect_slashes=False,
        telemetry={"tracing": False, "logs": False},  # They would carry what users search for.
        generate_unique_id_function=lambda route: route.name,
    )
    for module in _ROUTERS:
        app.include_router(module.router, prefix="/api", responses=_PROBLEMS)
    app.include_router(health.probe)
    app.include_router(triggers.hooks)
    app.router.default = Studio()
    handle_errors(app)
    generate = app.openapi

    def with_token() -> dict[str, Any]:
        document = generate()
        document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        return document | {"security": [{"token": []}]}

    app.openapi = with_token  # type: ignore[method-assign]  # As FastAPI's manual says to.
    return app


if __name__ == "__main__":
    print(json.dumps(_routes().openapi(), indent=2))
