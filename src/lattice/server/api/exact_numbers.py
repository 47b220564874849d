"""A route that keeps every digit of a long decimal, which FastAPI and Pydantic would round."""

from collections.abc import Awaitable, Callable, Coroutine
from contextvars import ContextVar
from functools import wraps
from typing import Any

from fastapi import Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel

from lattice.lir.values import Json, LongDecimal, compact, has_long_decimal, parse

_VIEW = ContextVar[object]("view", default=None)


class _ExactRequest(Request):
    async def json(self) -> Json:
        return parse((await self.body()).decode())


class ExactRoute(APIRoute):
    """Reads and writes JSON as the journal does. It is for routes that carry users' values."""

    def __init__(self, path: str, endpoint: Callable[..., Awaitable[object]], **more: Any) -> None:
        @wraps(endpoint)
        async def noting_its_view(**arguments: object) -> object:
            _VIEW.set(view := await endpoint(**arguments))
            return view

        super().__init__(path, noting_its_view, **more)

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_exactly(request: Request) -> Response:
            response = await handle(_ExactRequest(request.scope, request.receive))
            view = _VIEW.get() if LongDecimal.is_in_use else None
            if isinstance(view, BaseModel) and has_long_decimal(fields := view.model_dump()):
                response.body = compact(fields).encode()
                response.headers["content-length"] = str(len(response.body))
            return response

        return handle_exactly
