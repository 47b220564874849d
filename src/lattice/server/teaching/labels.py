"""The taught workflow's labels: reading them, and changing them without losing an answer.

A change is a splice into the workflow's text, so whatever was edited in Build stays.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from lattice.compiler.lowering.ops.llm import usual_otherwise
from lattice.lir.errors import FileError, UsageError
from lattice.lir.ladder import DEFAULT_MIN_CONFIDENCE
from lattice.lir.nodes import Label
from lattice.lir.values import Json, as_text
from lattice.server.editing import drafts, files
from lattice.server.editing.blocks import SetValue
from lattice.server.teaching.answers import OUTPUT
from lattice.server.teaching.branches import branches_without
from lattice.server.teaching.folder import EXAMPLES, UNLABELLED, WORKFLOW, TeachingFolder

MOST_LABELS = 500

_TEMPLATE = """\
lattice: 1
name: {name}
description: Gives each row one label.

input:
  type: object
  required: [{field}]
  properties:
    {field}: {{type: string}}

nodes:
  {node}:
    op: LLM_CLASSIFY
    input: $in.{field}
    labels:
      {label}: {description}
    examples: {examples}
    unlabelled: {unlabelled}
    learned: true
    out: $vars.{node}

output:
  {node}: $vars.{node}
"""


@dataclass(frozen=True)
class Labelling:
    """What the workflow's node says about its labels."""

    labels: tuple[Label, ...] = ()
    otherwise: str | None = None
    min_confidence: float = DEFAULT_MIN_CONFIDENCE

    @property
    def descriptions(self) -> dict[str, str]:
        return {each.name: each.description for each in self.labels}


class LabelEditor:
    """Reads and changes the labels in a folder's workflow."""

    def __init__(self, folder: TeachingFolder) -> None:
        self._folder = folder
        self._last_read = "", Labelling()

    def read(self) -> Labelling:
        if not self._folder.workflow.exists():
            return Labelling()
        stored, (version, labelling) = files.read_workflow(self._folder.workflow), self._last_read
        if stored.version != version:
            labelling = _labelling(self._node(stored.text))
            self._last_read = stored.version, labelling
        return labelling

    def add(self, name: str, description: str) -> None:
        """Add a label, unless it is there already in some mix of cases."""
        with self._folder.lock:
            labels = self.read().descriptions
            if name.casefold() in map(str.casefold, labels):
                return
            if len(labels) >= MOST_LABELS:
                raise UsageError(f"there can be at most {MOST_LABELS} labels", fix="merge some")
            if labels:
                self._write(labels | {name: description})
            else:
                files.create(self._folder.workflow, self._first_text(name, description))

    def change(self, old: str, new: str, description: str | None, *, merge: bool) -> None:
        """Rename or describe a label, or merge it into another. Its answers go with it."""
        with self._folder.lock:
            labels = self.read().descriptions
            if old not in labels and new in labels:
                return  # The request is a repeat.
            require_label(old, labels)
            if new != old:  # Refuse before anything is changed.
                branches_without(self._data(), old, None if merge else new)
            if merge:
                require_label(new, labels)
            elif new.casefold() in (each.casefold() for each in labels if each != old):
                problem, fix = f"there is already a label `{new}`", "merge the two instead"
                raise UsageError(problem, fix=fix, code="would_overwrite")
            else:
                pairs, place = list(labels.items()), list(labels).index(old)
                pairs.insert(place + 1, (new, labels[old] if description is None else description))
                self._write(labels := dict(pairs))
            if new != old:
                # Both labels exist while the answers move, so a crash leaves a valid workflow.
                self._folder.examples.relabel(old, new)
                self._folder.sample.relabel(old, new)
                cases = branches_without(self._data(), old, None if merge else new)
                kept = {each: labels[each] for each in labels if each != old}
                self._write(kept, (old, new), cases)

    def remove(self, name: str) -> None:
        """Remove a label that no answer has."""
        with self._folder.lock:
            if name not in (labels := self.read().descriptions):
                return
            answers = self._folder.examples.by_row() | self._folder.sample.by_row()
            if any(each.label == name for each in answers.values()):
                problem, fix = f"some answers are `{name}`", "merge it into another label instead"
                raise UsageError(problem, fix=fix, code="would_overwrite")
            if len(labels) == 1:
                raise UsageError("it is the only label", fix="rename it, or add another first")
            branches_without(self._data(), name, None)
            self._write({each: labels[each] for each in labels if each != name})

    def _data(self) -> dict[str, Json]:
        path = self._folder.workflow
        return drafts.edited(files.read_workflow(path).text, path, []).data or {}

    def _write(
        self,
        labels: dict[str, str],
        renamed: tuple[str, str] | None = None,
        cases: Sequence[SetValue] = (),
    ) -> None:
        path = self._folder.workflow
        stored = files.read_workflow(path)
        values: dict[str, Json] = {"labels": dict(labels)}
        if renamed and self._node(stored.text).get("otherwise") == renamed[0]:
            values["otherwise"] = renamed[1]
        edits = [SetValue(do="set", at=["nodes", OUTPUT, k], value=v) for k, v in values.items()]
        files.save(path, drafts.edited(stored.text, path, [*edits, *cases]).text, stored.version)

    def _node(self, text: str) -> dict[str, Json]:
        nodes = (drafts.edited(text, self._folder.workflow, []).data or {}).get("nodes")
        node = nodes.get(OUTPUT) if isinstance(nodes, dict) else None
        if isinstance(node, dict) and node.get("examples") == EXAMPLES and not node.get("multiple"):
            return node
        raise FileError(
            f"it no longer has a block `{OUTPUT}` that gives one label and learns from {EXAMPLES}",
            where=f"{self._folder.path.name}/{WORKFLOW}",
            fix="undo that change in Build",
        )

    def _first_text(self, label: str, description: str) -> str:
        texts = {"name": self._folder.path.name, "label": label, "description": description}
        return _TEMPLATE.format(
            **{key: json.dumps(text, ensure_ascii=False) for key, text in texts.items()},
            field=self._folder.settings.field,
            node=OUTPUT,
            examples=EXAMPLES,
            unlabelled=UNLABELLED,
        )


def require_label(name: str, labels: dict[str, str]) -> None:
    if name not in labels:
        problem = f"there is no label `{name}`: it may have been renamed or merged just now"
        raise UsageError(problem, fix="choose again", code="superseded")


def _labelling(node: dict[str, Json]) -> Labelling:
    written = node.get("labels") or []
    labels: dict[str, str] = {}
    for each in written if isinstance(written, list) else [written]:
        pairs = each.items() if isinstance(each, dict) else [(as_text(each), "")]
        labels |= {name: as_text(about or "") for name, about in pairs}
    otherwise, least = node.get("otherwise"), node.get("min_confidence")
    return Labelling(
        tuple(Label(name=name, description=about) for name, about in labels.items()),
        as_text(otherwise) if as_text(otherwise) in labels else usual_otherwise(labels),
        least if isinstance(least, int | float) else DEFAULT_MIN_CONFIDENCE,
    )
