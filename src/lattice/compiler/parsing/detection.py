"""Tells a workflow from other YAML and JSON, which may hold secrets and must never be quoted."""

import json
import re
from contextlib import suppress
from pathlib import Path

from lattice.compiler.parsing.reader import read_source
from lattice.compiler.parsing.tree import Text
from lattice.lir.diagnostics import CheckError

_MARK = re.compile(r"""^["']?lattice["']? *: +\d+\s*(#|$)""", re.MULTILINE)
_MARK_IN_BRACES = re.compile(r"""[{,]\s*"?lattice"?\s*:\s*\d+\b""")


def is_workflow(text: str, file: Path) -> bool:
    """Tell whether `lattice: 1` stands at the top level, even if the rest cannot be parsed."""
    if file.suffix.lower() == ".json":
        with suppress(ValueError, RecursionError):
            data = json.loads(text)
            return isinstance(data, dict) and type(data.get("lattice")) is int
        return bool(_MARK_IN_BRACES.search(text))
    if _MARK.search(text):
        return True
    if not re.search(r"""lattice["']? *: *\d""", text):
        return False
    try:
        top = read_source(Text(file.name, text), file).tree.value
    except CheckError:
        return text.lstrip().startswith("{") and bool(_MARK_IN_BRACES.search(text))
    return isinstance(top, dict) and "lattice" in top and type(top["lattice"].value) is int
