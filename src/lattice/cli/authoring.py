"""Commands for writing a workflow. None calls a model or a tool, or opens the journal."""

import json
import shutil
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lattice.cli.model_presets import PRESETS, TEMPLATES_MODEL
from lattice.cli.options import AsJson, Config, WorkflowFile
from lattice.cli.terminal import FAILED, Terminal, command
from lattice.lir.errors import FileError, UsageError, suggest
from lattice.lir.values import canonical

if TYPE_CHECKING:
    from lattice.service import Checked

TEMPLATES = Path(__file__).parent.parent / "templates"

app = typer.Typer()


class Format(StrEnum):
    workflow = "workflow"
    lir = "lir"


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(help="Where to put the project.")] = Path(),
    template: Annotated[str, typer.Option(help="`triage`, `invoices` or `payable`.")] = "triage",
    model: Annotated[
        str | None,
        typer.Option(help=f"{', '.join(PRESETS)}, or `local:` and any other GGUF model."),
    ] = None,
) -> None:
    """Start a project from a template."""
    with command() as terminal:
        names = sorted(each.name for each in TEMPLATES.iterdir() if each.is_dir())
        if template not in names:
            raise UsageError(f"there is no template `{template}`", fix=suggest(template, names))
        chosen, remark = _embedded_model(model) if model is not None else (TEMPLATES_MODEL, "")
        entries = sorted(each.name for each in (TEMPLATES / template).glob("[!_]*"))
        if taken := [name for name in entries if (folder / name).exists()]:
            problem = f"it already has {', '.join(taken)}, and init overwrites nothing"
            raise FileError(problem, where=str(folder), fix="name a new folder")
        try:
            compiled = shutil.ignore_patterns("__pycache__")
            shutil.copytree(TEMPLATES / template, folder, ignore=compiled, dirs_exist_ok=True)
            settings = folder / "lattice.toml"
            named = json.dumps(f"local:{chosen}", ensure_ascii=False)
            default = f'"local:{TEMPLATES_MODEL}"'
            settings.write_text(settings.read_text("utf-8").replace(default, named), "utf-8")
        except OSError as error:
            problem = f"it cannot be written: {error.strerror or error}"
            raise FileError(problem, where=str(folder), fix="name another folder") from None
        rows = next(name for name in entries if name.endswith(".csv") or (folder / name).is_dir())
        if remark:
            terminal.say(remark)
        terminal.say(f"Wrote {', '.join(entries)}. Next:")
        terminal.say(f"  lattice check {folder / 'workflow.yaml'}")
        if "\n[triggers." in settings.read_text("utf-8"):
            terminal.say(f"  cd {folder} && lattice serve")
        else:
            given = f"--input {folder / rows} --out results.csv"
            terminal.say(f"  lattice run {folder / 'workflow.yaml'} {given}")


def _embedded_model(given: str) -> tuple[str, str]:
    """Return the model that `--model` names, and what its user should know of it."""
    unmeasured = "Lattice's accuracy has not been measured with it: check it with `lattice eval`."
    if preset := PRESETS.get(given.lower()):
        download = f"{preset.name} downloads {preset.gigabytes} GB on first use."
        measured = "Lattice's benchmarks were measured with it."
        return preset.name, f"{download} {measured if preset.is_measured else unmeasured}"
    provider, _, name = given.partition(":")
    if provider != "local" or not name:
        raise UsageError(
            f"there is no preset `{given}`",
            fix=f"name one of {', '.join(PRESETS)}, or write `local:owner/Model-GGUF:Q4_K_M`; "
            "a hosted model is set in lattice.toml",
        )
    # The project reads a path from its own folder, which may not be the current one.
    name = str(Path(name).resolve()) if Path(name).exists() else name
    return name, f"The model is {name}. {unmeasured}"


@app.command()
def check(
    workflow: Annotated[
        Path | None, typer.Argument(help="With none, check every trigger and its workflow.")
    ] = None,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Prove a workflow safe, or show how it is not."""
    from lattice.cli.triggers import check_triggers

    with command(as_json) as terminal:
        errors = _check_workflow(terminal, workflow, config) if workflow else 0
        errors = errors or check_triggers(terminal, workflow, config)
        verdict = f"{errors} error{'s' * (errors > 1)}" if errors else "safe to run"
        terminal.say(f"{workflow or 'triggers'}: {verdict}")
        terminal.exit_with(FAILED if errors else 0)


def _check_workflow(terminal: Terminal, workflow: Path, config: Path | None) -> int:
    """Print a workflow's findings, and return how many are errors."""
    from lattice.cli.triggers import report_problems
    from lattice.lir.diagnostics import CheckError
    from lattice.service.workflows import table_problems

    try:
        checked = _checked(workflow, config)
        report, linked = checked.report, checked.linked
    except CheckError as error:
        report, linked = error.report, None
    for finding in report.findings:
        terminal.result(finding.to_json(), f"{finding}\n" if finding.at else str(finding))
    tables = table_problems(linked.bindings, linked.program.tools) if linked else ()
    return len(report.errors) + report_problems(terminal, "tool", tables)


@app.command("compile")
def compile_(workflow: WorkflowFile, config: Config = None, as_json: AsJson = False) -> None:
    """Print the LIR: canonical JSON, which `run` also accepts."""
    with command(as_json) as terminal:
        document = canonical(_checked(workflow, config).runnable().program.to_json())
        terminal.write(document)


@app.command()
def prompt(
    workflow: WorkflowFile,
    node: Annotated[str, typer.Argument(help="An LLM node's id, or its path: lines/check.")],
    given: Annotated[
        str | None, typer.Option("--input", help="A JSON object or a file, to fill the blanks.")
    ] = None,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Show what a model would be sent."""
    from dataclasses import asdict

    from lattice.cli.inputs import first_input
    from lattice.service.workflows import first_prompt, linked_program

    with command(as_json) as terminal:
        program = linked_program(_checked(workflow, config))
        request, caveat = first_prompt(program, node, given and first_input(given, program))
        parts = [f"--- {message.role}\n{message.content}" for message in request.messages]
        shape = (
            "plain text"
            if request.schema is None
            else json.dumps(request.schema, ensure_ascii=False)
        )
        parts.append(f"--- the reply, in at most {request.max_tokens} tokens\n{shape}")
        terminal.result(asdict(request), "\n".join(parts))
        if caveat:
            terminal.note(f"note: {caveat}")


@app.command()
def schema(of: Annotated[Format, typer.Argument()] = Format.workflow) -> None:
    """Print the JSON Schema of workflow files, for an editor, or of the LIR."""
    from lattice.compiler import lir_schema, source_schema

    with command() as terminal:
        terminal.say(json.dumps(lir_schema() if of is Format.lir else source_schema(), indent=2))


def _checked(workflow: Path, config: Path | None) -> "Checked":
    import asyncio
    from contextlib import aclosing

    from lattice.compiler import Workflow
    from lattice.service import Service

    async def check_and_close() -> "Checked":
        async with aclosing(Service.open(config)) as service:
            return service.workflows.check(Workflow.load(workflow))

    return asyncio.run(check_and_close())
