"""Finds and erases a customer outside the journal: in examples, Teach folders and the cache."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from lattice.compiler.parsing.detection import is_workflow
from lattice.compiler.parsing.reader import read_source, read_text
from lattice.contracts.arrivals import Payload
from lattice.journal.forgetting.findings import Findings
from lattice.lir.errors import LatticeError
from lattice.lir.values import Json
from lattice.tables import EDITABLE
from lattice.tables.row_removal import matching_rows, remove_rows
from lattice.text.decoding import detect_encoding
from lattice.text.mentions import Mentions
from lattice.util.cache import cache_folder

_CACHES = ("documents", "heads", "prefixes")
"""Heads and prefixes hold texts as numbers, which cannot be searched, so all of these go."""
_EMBEDDER_NOTES = "heads/*.json"
"""These only say where an embedder was downloaded to. Without them, it needs the network."""
_LARGEST_WORKFLOW = 2**21
_BY_HAND = "edit it by hand"


class FileErasure:
    """The files' part in forgetting a customer: `find`, and then `erase`."""

    def __init__(self, mentions: Mentions, findings: Findings) -> None:
        self._mentions, self._findings = mentions, findings
        self._files: list[Path] = []

    def find(self, project: Path, known: Iterable[Path]) -> None:
        """Search the `known` examples files, and those of the project's workflows."""
        files = {*known, *self._in_project(project)}
        for path in sorted({each.resolve() for each in files if each.is_file()}):
            try:
                rows = list(matching_rows(path, self._mentions.in_value))
            except (LatticeError, OSError):
                rows = []
                if _in_bytes(self._mentions, path):
                    self._findings.left.append(f"{path} cannot be read as rows: {_BY_HAND}")
            if rows and path.suffix.lower() not in EDITABLE:
                self._findings.left.append(f"{path} is not CSV or JSON: {_BY_HAND}")
            elif rows:
                self._files.append(path)
                for _, mention in rows:
                    self._findings.add("examples", str(path), mention)

    def erase(self) -> None:
        for path in self._files:
            try:
                remove_rows(path, dict(matching_rows(path, self._mentions.in_value)).keys())
            except (LatticeError, OSError) as error:
                self._findings.left.append(f"{path} could not be rewritten ({error}): {_BY_HAND}")
            else:
                if _in_bytes(self._mentions, path):
                    self._findings.left.append(f"{path} has it outside its rows: {_BY_HAND}")
        for name in _CACHES:
            for path in (cache_folder() / name).glob("*"):
                if path.match(_EMBEDDER_NOTES):
                    continue
                try:
                    shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
                except OSError as error:
                    self._findings.left.append(f"{path} could not be deleted: {error.strerror}")

    def in_payload(self, payload: Payload) -> str | None:
        """Return a mention in what an arrival brought, read as its trigger would or as text."""
        details = [payload.file_name, payload.offered, payload.answers, payload.unanswerable]
        if found := self._mentions.in_value(details):
            return found
        with TemporaryDirectory(prefix="lattice-") as folder:
            path = Path(folder, "input").with_suffix(Path(payload.file_name).suffix[:16])
            path.write_bytes(payload.content)
            with suppress(LatticeError):
                for _, found in matching_rows(path, self._mentions.in_value):
                    return found
            return _in_bytes(self._mentions, path)

    def _in_project(self, project: Path) -> Iterator[Path]:
        for folder, names in folders_of(project):
            if "teaching.json" in names:
                yield from (*folder.glob("*.jsonl"), *folder.glob("export/*"))
            for name in names:
                if name.lower().endswith((".yaml", ".yml", ".json")):
                    with suppress(LatticeError, OSError):
                        yield from self._named_in(folder / name)

    def _named_in(self, path: Path) -> Iterator[Path]:
        """If this is a workflow, yield the files of its examples and unlabelled rows."""
        if path.is_file() and path.stat().st_size < _LARGEST_WORKFLOW:
            text = read_text(path)
            if is_workflow(text.content, path):
                source = read_source(text, path).tree.data
                if self._mentions.in_value(list(_texts_under(source))):
                    self._findings.left.append(f"{path} is a workflow: {_BY_HAND}")
                names = _texts_under(source, ("examples", "unlabelled"))
                yield from (path.parent / name for name in names)


def folders_of(project: Path) -> Iterator[tuple[Path, list[str]]]:
    """Yield a project's folders with their files' names, but none of a project within it."""
    for name, inner, files in os.walk(project):
        folder = Path(name)
        if folder != project and not {"lattice.toml", "pyvenv.cfg"}.isdisjoint(files):
            inner.clear()
            continue
        inner[:] = [each for each in inner if each[0] != "." and each != "node_modules"]
        yield folder, files


def _texts_under(value: Json, keys: tuple[str, ...] | None = None) -> Iterator[str]:
    """Yield the texts that stand directly under these keys, at any depth, or else every text."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if isinstance(item, str) and (keys is None or key in keys):
                yield item
            yield from _texts_under(item, keys)


def _in_bytes(mentions: Mentions, path: Path) -> str | None:
    content = path.read_bytes()
    return mentions.in_text(content.decode(detect_encoding(content[: 2**16]) or "utf-8", "replace"))
