"""Finds where the rest of a taught workflow depends on a label that is about to change."""

import re
from collections.abc import Iterator

from lattice.lir.errors import UsageError
from lattice.lir.values import Json, as_text
from lattice.server.editing.blocks import SetValue
from lattice.server.editing.graphs import listed, listed_nodes
from lattice.server.teaching.answers import OUTPUT


def branches_without(workflow: dict[str, Json], old: str, new: str | None) -> list[SetValue]:
    """Return the edits that rename a label in the SWITCH cases. Raise if any use would be left.

    With no new name the label is merged or removed, and only a person can say where its cases go.
    """
    slot = as_text(listed_nodes(workflow).get(OUTPUT, {}).get("out") or f"$vars.{OUTPUT}")
    reads = re.compile(rf"{re.escape(slot)}(?!\w)")
    quotes = re.compile(rf"""["']{re.escape(old)}["']""")
    edits = []
    for address, value in _walk(workflow, []):
        if isinstance(value, str) and reads.search(value) and quotes.search(value):
            raise _refusal(f"the expression `{value}`", old)
        if not isinstance(value, dict) or "edges" not in value:
            continue
        nodes = listed_nodes(value)
        for place, edge in enumerate(listed(value["edges"])):
            source = nodes.get(as_text(edge.get("from"))) if isinstance(edge, dict) else None
            if not isinstance(source, dict) or source.get("value") != slot:
                continue
            cases = listed(edge.get("case"))
            if old not in map(as_text, cases):
                continue
            if new is None:
                raise _refusal(f"a case of `{edge['from']}`", old)
            renamed = [new if as_text(each) == old else each for each in cases]
            at = [*address, "edges", *([place] if isinstance(value["edges"], list) else []), "case"]
            case = renamed if isinstance(edge["case"], list) else new
            edits.append(SetValue(do="set", at=at, value=case))
    return edits


def _walk(value: Json, address: list[int | str]) -> Iterator[tuple[list[int | str], Json]]:
    yield address, value
    if isinstance(value, dict | list):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _walk(each, [*address, key])


def _refusal(use: str, label: str) -> UsageError:
    fix = "take the label out of it in Build, and then try again"
    return UsageError(f"{use} depends on the label `{label}`", fix=fix, code="would_overwrite")
