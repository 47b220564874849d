"""`lattice serve`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from lattice.cli.backups import warn_of_hold
from lattice.cli.options import Config
from lattice.cli.terminal import command

app = typer.Typer()

_EVERY_ADDRESS = ("0.0.0.0", "::")
_SHORTEST_GOOD_TOKEN = 16


@app.command()
def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8420,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    allow_host: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Another name that the server goes by, as at a proxy."),
    ] = None,
    config: Config = None,
) -> None:
    """Serve the Studio and the API, and run the triggers, of the project in this folder.

    The API wants LATTICE_TOKEN, or else a token that is made now and printed in a link.
    LATTICE_REVIEWER_TOKEN can only read and answer the inbox.
    """
    import asyncio
    import secrets
    from contextlib import aclosing

    from lattice.server.api import listening
    from lattice.server.api.access import LOOPBACK, Access
    from lattice.server.api.project import ProjectFolder
    from lattice.server.api.state import ServerState
    from lattice.service import Service

    # Taken out, so that no tool's subprocess inherits them.
    given, reviewers = (os.environ.pop(f"LATTICE_{name}TOKEN", "") for name in ("", "REVIEWER_"))
    token = given or secrets.token_urlsafe(32)
    name = "localhost" if host in _EVERY_ADDRESS else f"[{host}]" if ":" in host else host

    def new_service() -> Service:
        return Service.open(config, discovers_config=False)

    def announce() -> None:
        terminal.say(f"Lattice Studio: {link}" + ("" if given else f"#token={token}"))
        if host in _EVERY_ADDRESS or name not in LOOPBACK:
            terminal.note("warning: other machines can connect, unencrypted; put TLS in front")
            if any(0 < len(each) < _SHORTEST_GOOD_TOKEN for each in (token, reviewers)):
                terminal.note(f"warning: a token is under {_SHORTEST_GOOD_TOKEN} characters long")

    async def serve_until_stopped() -> None:
        async with aclosing(ServerState(ProjectFolder(Path.cwd(), config), new_service)) as server:
            await server.open()
            warn_of_hold(terminal, server.service.storage.mark_in_use())
            server.service.notifications.start(link)
            for trigger, description in server.service.triggers.descriptions().items():
                terminal.note(f"Trigger {trigger}: {description}")
            await listening.serve(server, access, listener, announce)
            terminal.note("Stopping once the calls under way are back. Ctrl-C again to force.")

    with command() as terminal:
        access = Access(token, reviewers, [name, *(allow_host or ())])
        with listening.listen(host, port) as listener:
            link = f"http://{name}:{listener.getsockname()[1]}/"
            asyncio.run(serve_until_stopped())
