"""Names an examples file for each node that has answers to learn and nowhere to keep them."""

from collections.abc import Collection
from pathlib import Path

from lattice.lir.program import Program
from lattice.server.editing import drafts, files
from lattice.server.editing.blocks import SetValue
from lattice.tuning.targets import own_llm_nodes


def add_example_files(file: Path, program: Program, answered: Collection[str]) -> None:
    """Edit the workflow's file. A node that it only calls, from another file, is left alone."""
    edits = []
    for path, node in own_llm_nodes(program).items():
        is_here = node.at is not None and Path(node.at.file).resolve() == file
        if path in answered and is_here and not node.examples_file:
            *owners, name = path.split("/")
            bodies = [part for owner in owners for part in ("nodes", owner, "body")]
            examples = "-".join([file.stem, *owners, name, "examples.jsonl"])
            at: list[int | str] = [*bodies, "nodes", name, "examples"]
            edits.append(SetValue(do="set", at=at, value=examples))
    if edits:
        stored = files.read_workflow(file)
        files.save(file, drafts.edited(stored.text, file, edits).text, stored.version)
