"""The few styles that change what a page says: what is hidden or struck out, and what is apart."""

from __future__ import annotations

import re
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from selectolax.lexbor import LexborHTMLParser, LexborNode

_MAX_RULES = 200
_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)|<!--|-->", re.DOTALL)
_TELLING = re.compile(r"display|visibility|line-through|vertical-align\s*:\s*super", re.I)


def inline_style_sheets(page: LexborHTMLParser) -> None:
    """Copy the page's own rules into the `style` of their elements. A later rule wins."""
    from selectolax.lexbor import SelectolaxError

    rules = [rule for sheet in page.css("style:not([media])") for rule in _rules(sheet.text())]
    telling = (rule for rule in reversed(rules) if _TELLING.search(rule[1]))
    for selector, declarations in islice(telling, _MAX_RULES):
        with suppress(SelectolaxError):
            for node in page.css(selector):
                if node.tag not in ("html", "body"):  # A script would show these.
                    node.attrs["style"] = f"{declarations};{node.attrs.get('style') or ''}"


def _rules(sheet: str) -> list[tuple[str, str]]:
    """Return each selector with its declarations, leaving out rules such as `@media`."""
    rules, depth, selector = [], 0, ""
    for part in re.finditer(r"([^{}]*+)([{}]|\Z)", _COMMENT.sub("", sheet)):
        if part[2] == "{":
            selector = "" if depth else part[1].rpartition(";")[2].strip()
            depth += 1
        elif depth:
            depth -= 1
            if selector and not selector.startswith("@"):
                rules.append((selector, part[1]))
            selector = ""
    return rules


def style_of(node: LexborNode | None) -> dict[str, str]:
    """Return an element's styles by name, in small letters."""
    written = (node.attrs.get("style") or "").lower() if node else ""
    declared = (each.partition(":") for each in written.split(";") if each)
    return {name.strip(): value.partition("!")[0].strip() for name, _, value in declared}


def is_hidden(style: dict[str, str]) -> bool:
    """Say whether the styles hide their element's text, or strike it out."""
    decoration = style.get("text-decoration-line") or style.get("text-decoration", "")
    is_absent = style.get("display") == "none" or style.get("visibility") == "hidden"
    return is_absent or "line-through" in decoration
