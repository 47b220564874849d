"""Imports what lattice.toml names, as `module:attribute`."""

import importlib
import sys
import traceback
from collections.abc import Callable
from functools import reduce
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from lattice.lir.errors import ConfigError, suggest

_project_modules: dict[str, Path] = {}


def import_named(reference: str, config: Path) -> Any:
    """Import an attribute. A module beside the configuration comes before an installed one."""
    name, _, attribute = reference.partition(":")
    _prefer_folder(name.partition(".")[0], config.parent)
    try:
        module = importlib.import_module(name)
    except (Exception, SystemExit) as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        place = "" if "importlib" in frame.filename else f" ({frame.filename}:{frame.lineno})"
        raise ConfigError(
            f"`{reference}` cannot be imported: {type(error).__name__}: {error}{place}",
            where=str(config),
            fix=f"check that {name.replace('.', '/')}.py is beside {config.name}, and runs",
        ) from None
    try:
        return reduce(getattr, attribute.split("."), module)
    except AttributeError:
        public = (each for each in vars(module) if not each.startswith("_"))
        problem = f"module `{name}` has no `{attribute}`"
        raise ConfigError(problem, where=str(config), fix=suggest(attribute, public)) from None


def _prefer_folder(package: str, folder: Path) -> None:
    importlib.invalidate_caches()
    if PathFinder.find_spec(package, [str(folder)]) is None:
        return
    sys.path[:] = [str(folder), *(entry for entry in sys.path if entry != str(folder))]
    # Two projects in one process may each have a `tools.py`.
    if _project_modules.setdefault(package, folder) != folder:
        _project_modules[package] = folder
        for loaded in [each for each in sys.modules if each.partition(".")[0] == package]:
            del sys.modules[loaded]


def import_fitting(
    reference: str, config: Path, fits: Callable[[object], bool], wanted: str
) -> Any:
    if not fits(found := import_named(reference, config)):
        raise ConfigError(f"`{reference}` is not {wanted}", where=str(config))
    return found
