"""`[tools]`: from settings to tools that can be called."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from lattice.contracts.tools import BoundTool, Tool
from lattice.lir.program import EffectKind
from lattice.runtime.settings import Reference, Settings
from lattice.tools.importing import import_fitting
from lattice.tools.python import PythonTool

SHAPES = {"python": 'write "module:name", with module.py beside this file'}


class ToolSettings(Settings):
    python: Reference
    effect: EffectKind | None = None


def configured_tools(section: Mapping[str, ToolSettings], config: Path) -> dict[str, BoundTool]:
    tools: dict[str, BoundTool] = {}
    for name, settings in section.items():
        found = import_fitting(settings.python, config, callable, "a function")
        declared = found if isinstance(found, Tool) else Tool(found, name)
        effect = settings.effect or declared.effect
        tools[name] = PythonTool(replace(declared, name=name, effect=effect))
    return tools
