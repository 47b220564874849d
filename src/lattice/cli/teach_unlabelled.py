"""Offers to keep the file that was taught from as a classifier's `unlabelled` rows."""

import json
from itertools import count
from pathlib import Path

from lattice.cli.prompts import read_line
from lattice.cli.terminal import Terminal
from lattice.heads.constants import fewest_unlabelled
from lattice.lir.errors import UsageError
from lattice.lir.nodes import Classify
from lattice.lir.values import Json
from lattice.tables import AtomicFile
from lattice.tuning.teach.teaching import Teaching


def offer_to_keep(terminal: Terminal, teaching: Teaching, keep: bool | None, may_ask: bool) -> bool:
    """Keep the rows if `keep` says so, or if the person does. Tell whether they were kept."""
    node, inputs = teaching.node, teaching.texts()
    if not isinstance(node, Classify) or node.multiple or node.at is None:
        if keep:
            terminal.warn("only a node that gives one label learns from unlabelled rows")
        return False
    if node.unlabelled_file:
        if keep:
            terminal.note(f"`{teaching.path}` keeps its unlabelled rows, {node.unlabelled_file}.")
        return False
    if keep is None:
        offer = f"the file's {len(inputs):,} rows as unlabelled rows"
        if len(inputs) < (fewest := fewest_unlabelled(len(node.labels))):
            terminal.note(f"--keep would keep {offer}, but it takes {fewest:,} to help.")
        elif may_ask:
            typed = read_line(f"Keep {offer}, in the project, to learn from too? [y/N] ")
            keep = (typed or "").lower() in ("y", "yes")
        else:
            terminal.note(f"--keep keeps {offer}, which the head learns from too.")
    if keep:
        file = _keep(Path(node.at.file), node.id, inputs)
        terminal.note(f"Wrote {file.name}, and named it under `unlabelled` in {node.at.file}.")
    return bool(keep)


def _keep(workflow: Path, node: str, inputs: list[Json]) -> Path:
    from lattice.server.editing import files
    from lattice.server.editing.blocks import SetValue
    from lattice.server.editing.rewriting import rewritten
    from lattice.server.editing.spans import read_document

    names = (f"{node}-unlabelled{number if number > 1 else ''}.jsonl" for number in count(1))
    file = next(path for name in names if not (path := workflow.with_name(name)).exists())
    stored = files.read_workflow(workflow)
    document = read_document(files.with_line_feeds(stored.text), workflow)
    data = document.source.tree.data
    SetValue(do="set", at=["nodes", node, "unlabelled"], value=file.name).apply(data)
    try:
        text = rewritten(document, data).text
    except UsageError:
        problem = f"`unlabelled` cannot be added to `{node}` without changing the rest of the file"
        raise UsageError(problem, where=str(workflow), fix="add the key yourself") from None
    with AtomicFile(file) as draft:
        lines = (json.dumps({"input": each}, ensure_ascii=False) + "\n" for each in inputs)
        draft.write("".join(lines).encode(errors="backslashreplace"))
        draft.publish()
    files.save(workflow, text, stored.version)
    return file
