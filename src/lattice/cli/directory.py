"""The `people` command: lists people, issues and revokes their tokens, and reassigns questions."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lattice.cli.options import AsJson, Config
from lattice.cli.terminal import Terminal, command

if TYPE_CHECKING:
    from lattice.service.people import Directory

app = typer.Typer()
people = typer.Typer()
app.add_typer(people, name="people")


@people.callback(invoke_without_command=True)
def list_people(context: typer.Context, config: Config = None, as_json: AsJson = False) -> None:
    """List the people, their tokens and what waits for them; or manage those."""
    if context.invoked_subcommand is None:
        _with_directory(config, as_json, _print_people)
    elif config or as_json:
        context.fail(f"give the options after `{context.invoked_subcommand}`")


@people.command()
def token(
    person: Annotated[str, typer.Argument(help="A name under [people] in lattice.toml.")],
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Issue a person a token for the Studio and the API."""

    def work(terminal: Terminal, directory: "Directory") -> None:
        earlier = [each.id for each in directory.tokens() if each.person == person]
        issued = directory.issue_token(person)
        terminal.result({"person": person, "token": issued}, issued)
        terminal.note(f"Give this to {person} alone. It is not stored, and cannot be shown again.")
        if earlier:
            terminal.note(f"These earlier tokens of {person} still work: {', '.join(earlier)}")

    _with_directory(config, as_json, work, creates_journal=True)


@people.command()
def revoke(
    named: Annotated[
        str, typer.Argument(metavar="PERSON|ID", help="A person, or the id of one token.")
    ],
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Revoke all of a person's tokens, or one. A running server refuses them at once."""

    def work(terminal: Terminal, directory: "Directory") -> None:
        for each in directory.revoke_tokens(named):
            said = f"Revoked {each.person}'s token {each.id}"
            terminal.result({"person": each.person, "id": each.id}, said)

    _with_directory(config, as_json, work)


@people.command()
def reassign(
    source: Annotated[
        str, typer.Argument(metavar="FROM", help="An assignee, or one request's id.")
    ],
    target: Annotated[str, typer.Argument(metavar="TO", help="A person or a group.")],
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Hand open questions on, as when their assignee has left."""
    from lattice.runtime.wording import counted

    def work(terminal: Terminal, directory: "Directory") -> None:
        moved = directory.reassign(source, target)
        terminal.result({"reassigned": moved}, f"Gave {counted(moved, 'question')} to {target}")

    _with_directory(config, as_json, work)


def _with_directory(
    config: Path | None,
    as_json: bool,
    work: Callable[[Terminal, "Directory"], None],
    *,
    creates_journal: bool = False,
) -> None:
    from lattice.cli.session import with_service
    from lattice.service import Service

    async def session(service: Service) -> None:
        work(terminal, service.people)

    with command(as_json) as terminal:
        with_service(terminal, config, session, starts_runs=creates_journal, fires_time_outs=False)


def _print_people(terminal: Terminal, directory: "Directory") -> None:
    from lattice.runtime.wording import clock_time, counted

    listed, tokens = directory.current(), directory.tokens()
    if not listed.listed:
        terminal.note(f"Nobody is named; {listed.fix_for('')}")
    for name in dict.fromkeys([*listed.groups, *(each.person for each in tokens)]):
        groups, own = listed.groups.get(name, ()), [t for t in tokens if t.person == name]
        about = ", ".join(groups) if name in listed else "no longer in lattice.toml"
        lines = [f"  token {each.id}, issued {clock_time(each.issued_at)}" for each in own]
        lines = lines or [f"  no token; issue one with `lattice people token {name}`"]
        row = {"person": name, "is_listed": name in listed, "groups": list(groups)}
        row["tokens"] = [{"id": each.id, "issued_at": each.issued_at} for each in own]
        terminal.result(row, "\n".join([f"{name} ({about})" if about else name, *lines]))
    for waiting in directory.waiting():
        said = f"Waiting for {waiting.assignee}: {counted(waiting.questions, 'question')}"
        if waiting.unanswerable:
            said += f". Too few people are left to answer {waiting.unanswerable:,}:"
            said += f" `lattice people reassign {waiting.assignee} NAME` hands them on"
        terminal.result(waiting._asdict(), said)
