"""Finds an embedder's files by its name, or downloads them once."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from lattice.downloads import HUB_NAME, hub_errors
from lattice.heads.disk_cache import DiskCache
from lattice.heads.onnx_graph import external_files
from lattice.lir.errors import ConfigError, suggest
from lattice.util.cache import cache_key

POOLING = "1_Pooling/config.json"
_SAFETENSORS = "model.safetensors"
_USUAL_GRAPHS = ("onnx/model.onnx", "model.onnx")
_SETTINGS = (
    "tokenizer.json",
    "tokenizer_config.json",
    "config.json",
    "modules.json",
    "sentence_bert_config.json",
    POOLING,
)
_E5 = re.compile(r"\be5-(small|base|large)\b")


@dataclass(frozen=True)
class ModelFiles:
    """An embedder's ONNX graph, and the folder with its tokenizer and settings."""

    folder: Path
    graph: Path
    weights: tuple[Path, ...] = ()
    """The files that the graph names, where it does not hold its own weights."""
    original_pooling: Path | None = None
    """For an export that states no pooling, that of the model it was made from."""
    prefix: str = ""
    """What the model was trained to see before every text."""
    is_named: bool = False
    """Whether the user named this very file, and not just its folder or repository."""

    def settings(self, name: str) -> dict[str, Any]:
        file = self._path(name)
        return dict(json.loads(file.read_bytes())) if file.is_file() else {}

    def identity(self) -> str:
        """Return a key that changes when any of the files does."""
        return _identity([self.graph, *self.weights, *map(self._path, _SETTINGS)])

    def weights_identity(self) -> str:
        """Return a key that changes when the model does, whatever its pooling or tokenizer."""
        return _identity([self.graph, self.folder / "config.json"])

    def _path(self, name: str) -> Path:
        return (self.original_pooling if name == POOLING else None) or self.folder / name


def locate(name: str, base: Path, store: DiskCache) -> ModelFiles:
    """Find the embedder with this path or hub name, downloading it if need be."""
    files = _find(name, base, store)
    if not (files.folder / "tokenizer.json").is_file():
        raise ConfigError(
            "the embedder has no tokenizer.json", fix="export the model with its fast tokenizer"
        )
    is_e5 = files.graph.suffix == ".safetensors" and _E5.search(name)
    return replace(files, prefix="query: ") if is_e5 else files


def _find(name: str, base: Path, store: DiskCache) -> ModelFiles:
    path = base / Path(name).expanduser()
    if path.is_file():
        beside = (path.parent / "tokenizer.json").is_file()
        return ModelFiles(path.parent if beside else path.parent.parent, path, is_named=True)
    if path.is_dir():
        names = [each.relative_to(path).as_posix() for each in path.glob("**/*")]
        return ModelFiles(path, path / _model_among(names, None))
    hub = HUB_NAME.fullmatch(name)
    if not hub or hub["repo"].endswith(".onnx"):
        raise ConfigError(
            f"there is no embedder at {path}",
            fix="give a folder with the model and its tokenizer.json, or a hub name, `owner/model`",
        )
    # A note remembers where a name led, so that a cached model needs no network.
    key = cache_key("hub", hub["repo"], hub["revision"], hub["file"])
    note = store.read_note(key)
    if not note or not all(Path(each).exists() for each in note):
        note = _download(hub["repo"], hub["revision"], hub["file"])
        store.write_note(key, note)
    folder, model, *others = map(Path, note)
    pooling = next((each for each in others if each.match(POOLING)), None)
    return ModelFiles(folder, model, original_pooling=pooling, is_named=bool(hub["file"]))


def _model_among(names: list[str], wanted: str | None) -> str:
    for each in (wanted, f"onnx/{wanted}") if wanted else (*_USUAL_GRAPHS, _SAFETENSORS):
        if each in names:
            return each
    graphs = [each for each in names if each.endswith(".onnx")]
    if not graphs:
        raise ConfigError(
            f"it has no file `{wanted}`" if wanted else f"it has no .onnx or {_SAFETENSORS} file",
            fix="name a sentence embedding model in one of the two forms, ONNX or safetensors",
        )
    if len(graphs) == 1 and not wanted:
        return graphs[0]
    raise ConfigError(
        f"it has no file `{wanted}`" if wanted else "it has several .onnx files",
        fix=f"name one, by its path or after a colon: {suggest(wanted or '', sorted(graphs))}",
    )


def _download(repo: str, revision: str | None, wanted: str | None) -> list[str]:
    """Download a model, and return its folder, its graph or safetensors, and its other files."""
    from huggingface_hub import HfApi, hf_hub_download

    with hub_errors("a folder with the model"):
        about = HfApi().model_info(repo, revision=revision, timeout=30)
        names = [each.rfilename for each in about.siblings or ()]
        name = _model_among(names, wanted)

        def fetch(file: str) -> Path:
            return Path(hf_hub_download(repo, file, revision=about.sha)).absolute()

        others = {each: fetch(each) for each in _SETTINGS if each in names}
        config = json.loads(others["config.json"].read_bytes()) if "config.json" in others else {}
        if not name.endswith(".onnx"):
            from lattice.heads.conversion import check_convertible

            check_convertible(config)  # Before the weights, which may be gigabytes.
        model = fetch(name)
        for each in external_files(model) if name.endswith(".onnx") else ():
            others[each] = fetch((Path(name).parent / each).as_posix())
    if POOLING not in others and (original := config.get("_name_or_path", repo)) != repo:
        with suppress(ConfigError), hub_errors(""):  # It may be a path on its author's machine.
            others[POOLING] = Path(hf_hub_download(original, POOLING)).absolute()
    return [str(each) for each in (model.parents[name.count("/")], model, *others.values())]


def _identity(files: list[Path]) -> str:
    found = [(each.resolve(), each.stat()) for each in sorted(files) if each.is_file()]
    return cache_key(*((str(path), about.st_size, about.st_mtime_ns) for path, about in found))
