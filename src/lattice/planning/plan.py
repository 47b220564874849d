"""`Plan`, and how it is saved, loaded and printed."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from lattice.compiler.parsing.reader import read_text
from lattice.lir.errors import FileError, LatticeError, UsageError
from lattice.lir.values import Json, preview
from lattice.planning.printing import as_yaml
from lattice.planning.steps import PlanData

VERSION = 1


class Plan(PlanData):
    """Steps, and the limits on them. `Verifier` proves it, and `Executor` runs it."""

    if TYPE_CHECKING:  # Lists and dicts will do, where the fields say tuples and models.

        def __init__(self, /, **fields: Any) -> None: ...

    def to_json(self) -> dict[str, Json]:
        return {"plan": VERSION} | self.model_dump(mode="json", exclude_defaults=True)

    @classmethod
    def from_json(cls, data: Json) -> Self:
        version = data.get("plan") if isinstance(data, Mapping) else None
        if not isinstance(version, int | float) or isinstance(version, bool) or not version >= 1:
            fix = (
                'a plan is an object with `"plan": 1` and `steps`; `Workflow.load` reads workflows'
            )
            raise UsageError("this is not a plan", fix=fix, code="bad_plan")
        if version > VERSION:
            problem = f"this plan is of version {version}, and this Lattice reads up to {VERSION}"
            raise UsageError(problem, fix="upgrade Lattice", code="newer_format")
        return cls(**{str(key): value for key, value in data.items() if key != "plan"})

    def to_yaml(self) -> str:
        """Return the workflow that it stands for, to edit and give to `lattice run`."""
        return as_yaml(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the plan as JSON. It replaces an earlier plan, but no other kind of file."""
        if os.path.isfile(path) and Path(path).stat().st_size:  # noqa: PTH113 (never raises)
            try:
                self.load(path)
            except LatticeError:
                problem, fix = "it is not a saved plan", "delete it, or choose another name"
                raise UsageError(
                    problem, where=str(path), fix=fix, code="would_overwrite"
                ) from None
        write_file(Path(path), json.dumps(self.to_json(), ensure_ascii=False, indent=2) + "\n")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        try:
            return cls.from_json(_parsed(read_text(Path(path), "the plan").content))
        except UsageError as error:
            inside = error.where not in ("", str(Path(path)))
            error.where = f"{path}: {error.where}" if inside else str(path)
            raise


def write_file(path: Path, text: str) -> None:
    try:
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        problem = f"it cannot be written: {error.strerror}"
        raise FileError(problem, where=str(path), fix="name another file") from None


def _parsed(text: str) -> Json:
    def without_repeats(pairs: list[tuple[str, Json]]) -> dict[str, Json]:
        found: dict[str, Json] = {}
        for key, value in pairs:
            if key in found:
                raise ValueError(f"the key {preview(key)} is given twice")
            found[key] = value
        return found

    try:
        return json.loads(text, object_pairs_hook=without_repeats)
    except (ValueError, RecursionError) as error:
        fix = "a plan is the JSON that `Plan.save` writes; `Workflow.load` reads workflows"
        raise FileError(f"this is not valid JSON: {error}", fix=fix) from None
