"""The commands and their flags are promised for ever, so changing them must be deliberate."""

import re

from typer.main import get_command

from lattice.cli import app

COMMANDS = get_command(app).commands
EVERYDAY = "--config --json"
CAPS = "--max-usd --max-tokens"
READING = "--locale --encoding --sheet"
FLAGS = {
    "init": "--template --model",
    "check": EVERYDAY,
    "prompt": f"--input {EVERYDAY}",
    "compile": EVERYDAY,
    "schema": "",
    "plan": f"""--run --out --agent --tool --strategy --fresh --budget-usd --budget-tokens {CAPS}
        {EVERYDAY}""",
    "run": f"""--input --out --map --limit --concurrency --dry-run --again --stream {CAPS}
        --hidden-rows --mixed-currencies
        {READING} {EVERYDAY}""",
    "inbox": f"--out --by {EVERYDAY}",
    "people": EVERYDAY,
    "answer": f"--from --by {READING} {EVERYDAY}",
    "signal": f"--key --id {EVERYDAY}",
    "signals": f"--drop {EVERYDAY}",
    "export": f"--out {EVERYDAY}",
    "runs": f"--status --limit {EVERYDAY}",
    "show": f"--step --full {EVERYDAY}",
    "costs": f"--by --since {EVERYDAY}",
    "replay": f"--workflow {EVERYDAY}",
    "fork": f"--at --set --allow-effects --workflow {EVERYDAY}",
    "again": EVERYDAY,
    "resume": f"--failed --cancelled {CAPS} {EVERYDAY}",
    "resolve": f"--done --retry --fail --step --by {EVERYDAY}",
    "cancel": EVERYDAY,
    "eval": f"""--report --min-accuracy --min-f1 --map --limit --concurrency {CAPS} {READING}
        {EVERYDAY}""",
    "tune": f"--max-error --max-escalated --max-usd --limit --map {READING} {EVERYDAY}",
    "teach": f"--input --rows --node --out --by --keep --map {CAPS} {READING} {EVERYDAY}",
    "learn": f"--from --reviewed --people-only --dry-run {READING} {EVERYDAY}",
    "doctor": "--download --notify --timeout --config --json",
    "notifications": "--test --config --json",
    "triggers": "--dismiss --config --json",
    "serve": "--port --host --allow-host --config",
    "mcp": f"--allow-answers --wait {CAPS} --config",
    "worker": "--concurrency --grace --config",
    "prune": f"--force --older-than {EVERYDAY}",
    "backup": EVERYDAY,
    "restore": f"--release --all {EVERYDAY}",
    "forget": f"--yes --cancel {EVERYDAY}",
    "copy-journal": EVERYDAY,
}


def test_the_flags_of_each_command():
    flags = {
        name: {each.opts[0] for each in command.params if each.opts[0].startswith("--")}
        for name, command in COMMANDS.items()
    }
    assert flags == {name: set(listed.split()) for name, listed in FLAGS.items()}


def test_help_lists_every_command_and_cuts_none_short(project):
    _usage, listing = project.lattice("--help").out.split("\n", 1)
    assert sorted(re.findall(r"^  ([a-z][\w-]+)  ", listing, re.MULTILINE)) == sorted(COMMANDS)
    assert "..." not in listing
