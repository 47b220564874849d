"""The Studio's built files. They hold no data, so they need no token."""

from pathlib import Path

from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

from lattice.server.api.errors import Refusal
from lattice.server.api.guard import is_api

_BUNDLE = Path(__file__).parent.parent / "static"


class Studio(StaticFiles):
    """Serves the Studio's static files, and its page for any address outside the API."""

    def __init__(self) -> None:
        super().__init__(directory=_BUNDLE, check_dir=False)
        self.config_checked = True  # Without a bundle, the API still works.

    async def get_response(self, path: str, scope: Scope) -> Response:
        """Serve a file, or the Studio's page for any other address."""
        if is_api(scope["path"]):
            raise HTTPException(404)
        try:
            return await super().get_response(path, scope)
        except HTTPException as error:
            is_file = path.startswith("assets") or Path(path).suffix
            if error.status_code != 404 or is_file:
                raise
        if not (_BUNDLE / "index.html").exists():
            fix = "build it with `make studio`"
            raise Refusal(404, "no_studio", "this copy of Lattice has no Studio", fix=fix)
        return await super().get_response("index.html", scope)
