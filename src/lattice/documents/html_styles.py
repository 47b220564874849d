"""The few styles that change what a page says: what is hidden or struck out, and what is apart."""

from __future__ import annotations

import re
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from selectolax.lexbor import LexborHTMLParser, LexborNode

_MAX_RULES = 200
_MAX_MATCHES = 100_000
_LONGEST_RULE = 1000
_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)|<!--|-->", re.DOTALL)
_TELLING = re.compile(r"display|visibility|line-through|vertical-align\s*:\s*super", re.I)


def inline_style_sheets(page: LexborHTMLParser) -> None:
    """Copy the page's own rules into the `style` of their elements. A later rule wins."""
    rules = [rule for sheet in page.css("style:not([media])") for rule in _rules(sheet.text())]
    telling = (rule for rule in reversed(rules) if _TELLING.search(rule[1]))
    matches = (
        (node, declarations)
        for selector, declarations in islice(telling, _MAX_RULES)
        for node in _selected(page, selector)
        if node.tag not in ("html", "body")  # If they are hidden, a script would show them.
    )
    for node, declarations in islice(matches, _MAX_MATCHES):
        node.attrs["style"] = f"{declarations[:_LONGEST_RULE]};{node.attrs.get('style') or ''}"


def _selected(page: LexborHTMLParser, selector: str) -> list[LexborNode]:
    from selectolax.lexbor import SelectolaxError

    with suppress(SelectolaxError):
        return page.css(selector)
    return []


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
    return _parsed(node.attrs.get("style") or "") if node else {}


@lru_cache(maxsize=64)
def _parsed(written: str) -> dict[str, str]:
    declared = (each.partition(":") for each in written.lower().split(";") if each)
    return {name.strip(): value.partition("!")[0].strip() for name, _, value in declared}


def is_hidden(style: dict[str, str]) -> bool:
    """Say whether the styles hide their element's text, or strike it out."""
    decoration = style.get("text-decoration-line") or style.get("text-decoration", "")
    is_absent = style.get("display") == "none" or style.get("visibility") == "hidden"
    return is_absent or "line-through" in decoration
