"""Turns HTML into the text that a browser would show. Nothing is fetched and no script runs."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from lattice.documents.context import ReadContext
from lattice.documents.document import BETWEEN_CELLS, Document
from lattice.documents.html_styles import inline_style_sheets, is_hidden, style_of
from lattice.documents.markup import check_tags, opening
from lattice.documents.markup_tables import MAX_SPAN, Cell, table_lines
from lattice.documents.plain import read_plain
from lattice.lir.errors import FileError
from lattice.text.decoding import tidy

if TYPE_CHECKING:
    from selectolax.lexbor import LexborNode

MAX_OPEN_ELEMENTS = 2000

_PAGE = re.compile(r"<(!doctype\s+html|html|head|body|meta|title|style|table)[\s>]", re.I)
_FRAGMENT = re.compile(r"<(div|p|h[1-6]|span|section|article|main|center|font|ul|pre|b)[\s>]", re.I)
_UNSEEN = re.compile(
    "head|title|script|style|template|svg|iframe|object|datalist|rp|del|s|strike|xml"
)
_PARAGRAPHS = re.compile("p|h[1-6]|blockquote|pre|table|ul|ol|dl|hr")
_BLOCKS = re.compile(
    "div|li|dt|dd|address|article|aside|caption|center|details|fieldset|figcaption|figure|footer"
    "|form|header|legend|main|nav|section|summary"
)
_BLOCK_DISPLAYS = ("block", "flex", "grid", "table", "table-row", "list-item")
_BOX_DISPLAYS = ("inline-block", "inline-flex", "table-cell")
_ZERO = re.compile("0[a-z]*")
_APART = "\t\xa0"
"""Written around a box of its own within a line."""
# A plain space would make one number of a quantity and a price.
_WIDE_GAP = re.compile(r"(?<=\d)(?=[ \t]*\xa0)[ \t\xa0]{2,}+(?=\d)")
_QUOTE = re.compile(r"cite|quote|border-left", re.I)
_PADDING = re.compile("[\u00ad\u034f\u200b\ufeff]")
_SPACE = re.compile(r"[ \t\r\n\f]+")
_TAG = re.compile(r"<(/?)(div|blockquote|table|ul|ol|dl|section|span|font|b|i|u)[\s>]", re.I)


@dataclass(slots=True)
class _Flow:
    """The lines written so far in the page, a table's cell or a quotation."""

    lines: list[str] = field(default_factory=list)
    pieces: list[str] = field(default_factory=list)

    def end_line(self, *, even_if_empty: bool = False) -> None:
        line = _WIDE_GAP.sub(BETWEEN_CELLS, _PADDING.sub("", "".join(self.pieces)))
        line = _SPACE.sub(" ", line.replace("\xa0", " ")).strip()
        if line or (self.lines and self.lines[-1] and (even_if_empty or "\xa0" in self.pieces)):
            self.lines.append(line)
        self.pieces.clear()

    def end_paragraph(self) -> None:
        self.end_line()
        self.end_line(even_if_empty=True)

    def finish(self) -> list[str]:
        self.end_line()
        return self.lines[:-1] if self.lines[-1:] == [""] else self.lines


_Visit = tuple["LexborNode", _Flow, bool]
"""A node, where its text goes, and whether its line breaks are kept."""


def is_html(data: bytes) -> bool:
    """Say whether this is a page, or a fragment of one. Markdown may open with a tag too."""
    start, is_closed = opening(data), data.rstrip(b" \t\r\n\0").endswith(b">")
    return bool(_PAGE.match(start) or (is_closed and _FRAGMENT.match(start)))


def read_html(data: bytes, reading: ReadContext) -> Document:
    is_declared = re.search(rb"<meta[^>]+charset", data[:1024], re.IGNORECASE)
    text = tidy(html_text(data if is_declared else read_plain(data, reading).text))
    if not text:
        raise FileError("the page has no text", fix="open it in a browser, and print it to a PDF")
    return Document(reading.name, text)


def html_text(markup: str | bytes) -> str:
    """Return a page's text. Bytes are decoded as the page declares, or else as UTF-8."""
    from selectolax.lexbor import LexborHTMLParser

    _check_nesting(markup if isinstance(markup, str) else markup.decode("latin-1"))
    inline_style_sheets(parsed := LexborHTMLParser(markup, encoding=True))
    page, body = _Flow(), parsed.body
    # A long thread nests deeper than Python recurses, so the open elements are kept in a list.
    stack = [] if body is None else [_write(body, page, False)]
    while stack:
        if (visit := next(stack[-1], None)) is None:
            stack.pop()
        else:
            stack.append(_write(*visit))
    return "\n".join(page.finish())


def _check_nesting(markup: str) -> None:
    """Refuse a page before it is parsed, since parsing slows with the square of its depth."""
    check_tags(markup.count("<"))
    open_tags: Counter[str] = Counter()
    for tag in _TAG.finditer(markup):
        name = tag[2].lower()
        open_tags[name] = max(0, open_tags[name] + (-1 if tag[1] else 1))
        if open_tags[name] > MAX_OPEN_ELEMENTS:
            problem = f"its HTML is nested more than {MAX_OPEN_ELEMENTS:,} levels deep"
            raise FileError(problem, fix="print it to a PDF")


def _write(node: LexborNode, flow: _Flow, keeps_breaks: bool) -> Iterator[_Visit]:
    """Write one node, and yield each child at the point where its text belongs."""
    if node.is_text_node:
        text = node.text_content or ""
        first, *others = re.sub("  |\t", _APART, text).split("\n") if keeps_breaks else [text]
        flow.pieces.append(first)
        for line in others:
            flow.end_line(even_if_empty=True)
            flow.pieces.append(line)
        return
    if not _is_shown(node):
        return
    tag, style = node.tag or "", style_of(node)
    keeps_breaks |= tag in ("pre", "textarea") or style.get("white-space", "").startswith("pre")
    end: Callable[[], None] | None = None
    if _PARAGRAPHS.fullmatch(tag):
        # Outlook makes a paragraph of every line.
        margin = style.get("margin-bottom") or style.get("margin", "")
        is_line = "Mso" in _attribute(node, "class") or _ZERO.fullmatch(margin)
        end = flow.end_line if is_line else flow.end_paragraph
    elif _BLOCKS.fullmatch(tag) or style.get("display") in _BLOCK_DISPLAYS:
        end = flow.end_line
    elif _is_a_box(node, style):
        end = partial(flow.pieces.append, _APART)
    if end:
        end()
    if tag == "br":
        flow.end_line(even_if_empty=True)
    elif tag == "table":
        yield from _table(node, flow)
    elif tag == "blockquote" and _QUOTE.search(str(node.attributes)):
        quoted = _Flow()
        yield from _children(node, quoted, keeps_breaks)
        flow.lines += (f">{x}" if x[:1] in ">" else f"> {x}" for x in quoted.finish())
    elif tag in ("input", "select"):
        flow.pieces.append(f" {_entered(node)} ")
    else:
        # A footnote's mark or raised cents must not join the number before them.
        is_raised = tag == "sup" or style.get("vertical-align") == "super"
        if is_raised and node.text().strip()[:1].isdigit():
            flow.pieces.append(" ")
        yield from _children(node, flow, keeps_breaks)
    if end:
        end()


def _is_a_box(node: LexborNode, style: dict[str, str]) -> bool:
    is_an_item = style_of(node.parent).get("display") in ("flex", "inline-flex", "grid")
    return is_an_item or node.tag == "button" or style.get("display") in _BOX_DISPLAYS


def _children(node: LexborNode, flow: _Flow, keeps_breaks: bool) -> Iterator[_Visit]:
    return ((child, flow, keeps_breaks) for child in node.iter(include_text=True))


def _is_shown(node: LexborNode) -> bool:
    return (
        node.is_element_node
        and not _UNSEEN.fullmatch(node.tag or "")
        and "hidden" not in node.attributes
        and not is_hidden(style_of(node))
    )


def _entered(control: LexborNode) -> str:
    """Return what a form's control shows."""
    if control.tag == "select":
        chosen = control.css_first("option[selected]") or control.css_first("option")
        return chosen.text() if chosen else ""
    kind = _attribute(control, "type").lower()
    if kind in ("checkbox", "radio"):
        return "[x]" if "checked" in control.attributes else "[ ]"
    return "" if kind in ("hidden", "password") else _attribute(control, "value")


def _table(table: LexborNode, flow: _Flow) -> Iterator[_Visit]:
    yield from ((each, flow, False) for each in table.iter() if each.tag == "caption")
    # A browser shows the foot last, wherever it is written.
    sections = sorted(filter(_is_shown, table.iter()), key=lambda each: each.tag == "tfoot")
    rows: list[list[Cell]] = []
    covered_until: dict[int, int] = {}
    for row in (x for section in sections for x in section.iter() if x.tag == "tr"):
        if not _is_shown(row):
            continue
        cells: list[Cell] = []
        for cell in filter(_is_shown, row.iter()):
            while len(cells) < MAX_SPAN and covered_until.get(len(cells), 0) > len(rows):
                cells.append([])
            yield from _children(cell, inner := _Flow(), False)
            columns = range(len(cells), len(cells) + _span(cell, "colspan"))
            covered_until |= dict.fromkeys(columns, len(rows) + _span(cell, "rowspan"))
            cells += [inner.finish(), *([] for _ in columns[1:])]
        rows.append(cells)
    is_layout = _attribute(table, "role") == "presentation" and len(rows) == 1
    flow.lines += table_lines(rows, is_layout=is_layout)


def _span(cell: LexborNode, name: str) -> int:
    digits = re.match(r"\s*([0-9]{1,9})", _attribute(cell, name))
    return min(max(int(digits[1]), 1), MAX_SPAN) if digits else 1


def _attribute(node: LexborNode, name: str) -> str:
    return node.attrs.get(name) or ""
