"""Formats new values as YAML or JSON text, in the style that a person would write them."""

import json
import re
import textwrap
from dataclasses import dataclass

from lattice.compiler.parsing.reader import plain_value
from lattice.lir.values import Json

_WIDTH = 80
_NOT_PLAIN = re.compile(r"""^[\s\-?:,\[\]{}#&*!|>'"%@`]|[\s:]$|: | #|^<<$|^\.\.\.""")
_NOT_PLAIN_IN_FLOW = re.compile(r"[,\[\]{}?:]")


@dataclass(frozen=True)
class Formatter:
    """Formats scalars, lists and mappings in one document's style and indentation."""

    is_json: bool
    step: str
    """One level of indentation."""
    uses_block_text: bool = True

    def scalar(self, value: Json, style: str = "", *, in_flow: bool = False) -> str:
        """Write a scalar, keeping the quotes of `style` where they can hold the value."""
        if self.is_json or not isinstance(value, str):
            return json.dumps(value, ensure_ascii=False)
        if style == '"' or not value.isprintable():
            return _double_quoted(value)
        is_plain = value == plain_value(value) and not _NOT_PLAIN.search(value)
        if is_plain and style != "'" and not (in_flow and _NOT_PLAIN_IN_FLOW.search(value)):
            return value
        if style == "'" or '"' in value or "\\" in value:
            return "'" + value.replace("'", "''") + "'"
        return _double_quoted(value)

    def flow(self, value: Json, style: str = "") -> str:
        if isinstance(value, dict):
            pairs = (f"{self.flow(key)}: {self.flow(each)}" for key, each in value.items())
            return f"{{{', '.join(pairs)}}}"
        if isinstance(value, list):
            return f"[{', '.join(map(self.flow, value))}]"
        return self.scalar(value, style, in_flow=True)

    def spread(self, value: Json, indent: str) -> str:
        """Write JSON with a line for each entry."""
        return json.dumps(value, ensure_ascii=False, indent=self.step).replace("\n", f"\n{indent}")

    def entry(self, name: str | None, value: Json, indent: str, *, flow: bool | None = None) -> str:
        """Write a block's entry, less its first line's indentation. With no name, a list's item."""
        head = "-" if name is None else f"{self.scalar(name)}:"
        return head + self.rest(value, indent, is_item=name is None, flow=flow)

    def rest(
        self,
        value: Json,
        indent: str,
        *,
        is_item: bool,
        flow: bool | None = None,
        style: str = "",
        comments: str = "",
    ) -> str:
        """Write what follows the colon or dash of an entry that stands at `indent`."""
        inner = indent + ("  " if is_item else self.step)
        if not isinstance(value, dict | list):
            header, lines = self.block_text(value, inner, style) or (self.scalar(value, style), "")
            return f" {header}{comments}{lines}"
        if not value or (_is_small(value, self.flow(value)) if flow is None else flow):
            return f" {self.flow(value)}{comments}"
        pairs = value.items() if isinstance(value, dict) else [(None, each) for each in value]
        block = f"\n{inner}".join(self.entry(name, each, inner) for name, each in pairs)
        return f" {block}" if is_item and not comments else f"{comments}\n{inner}{block}"

    def block_text(self, value: Json, indent: str, style: str) -> tuple[str, str] | None:
        """Return the header and lines of a `|` or `>` scalar, if that suits the value."""
        if not self.uses_block_text or not isinstance(value, str):
            return None
        lines = value.removesuffix("\n").split("\n")
        is_wanted = style in ("|", ">") or (len(lines) > 1 and style != '"')
        is_clean = all(line.isprintable() and line == line.rstrip() for line in lines)
        if not (is_wanted and is_clean and lines[0][:1].strip() and lines[-1]):
            return None
        is_folded = style == ">" and len(lines) == 1 and "  " not in value
        if is_folded:
            lines = textwrap.wrap(lines[0], _WIDTH, break_long_words=False, break_on_hyphens=False)
        header = (">" if is_folded else "|") + ("" if value.endswith("\n") else "-")
        return header, "".join(f"\n{indent}{line}" if line else "\n" for line in lines)


def _double_quoted(value: str) -> str:
    return "".join(
        each
        if each.isprintable()
        else f"\\U{ord(each):08x}"
        if ord(each) > 0xFFFF
        else _escape(each)
        for each in json.dumps(value, ensure_ascii=False)
    )


def _escape(character: str) -> str:
    return f"\\u{ord(character):04x}"


def _is_small(value: dict[str, Json] | list[Json], in_flow: str) -> bool:
    """Say whether a value reads best on one line. A node never does, since it will grow."""
    if isinstance(value, dict) and "op" in value:
        return False
    children = value.values() if isinstance(value, dict) else value
    is_flat = not any(isinstance(each, dict | list) or "\n" in str(each) for each in children)
    return is_flat and len(in_flow) <= _WIDTH
