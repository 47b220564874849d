"""A plan's workflow as YAML, for a person to read and edit."""

import io
import re
import textwrap

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedSeq
from ruamel.yaml.scalarstring import DoubleQuotedScalarString, LiteralScalarString

from lattice.lir.values import Json
from lattice.planning.lowering import LoweredPlan
from lattice.planning.steps import PlanData

_SECTION = re.compile(r"^(?=nodes:|edges:|policies:|output:)", re.MULTILINE)


def as_yaml(plan: PlanData) -> str:
    writer, text = YAML(pure=True), io.StringIO()
    writer.width = 1 << 30
    writer.indent(mapping=2, sequence=4, offset=2)
    writer.dump(_styled(LoweredPlan(plan).document), text)
    notes = ("".join(c if c.isprintable() else " " for c in note) for note in plan.notes)
    comments = "".join(f"# {line}\n" for note in notes for line in textwrap.wrap(note, 98))
    return comments + _SECTION.sub("\n", text.getvalue())


def _styled(value: Json) -> Json:
    if isinstance(value, dict):
        return {_quoted(key): _styled(each) for key, each in value.items()}
    if isinstance(value, list):
        items = CommentedSeq(map(_styled, value))
        if all(isinstance(each, str) and each.isidentifier() for each in value):
            items.fa.set_flow_style()
        return items
    if not isinstance(value, str):
        return value
    is_prose = "\n" in value and value == value.strip() and value.replace("\n", "").isprintable()
    return LiteralScalarString(value) if is_prose else _quoted(value)


def _quoted(text: str) -> str:
    """Put text in double quotes if it has a character that must be written as an escape."""
    return text if text.isprintable() else DoubleQuotedScalarString(text)
