"""From an embedder's name to its files on this machine: found, or downloaded once."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from huggingface_hub import HfApi, hf_hub_download

from lattice.downloads import HUB_NAME, cache_key, hub_errors
from lattice.heads.disk_cache import DiskCache
from lattice.lir.errors import ConfigError, suggest

_USUAL_GRAPHS = ("onnx/model.onnx", "model.onnx")
_SETTINGS = (
    "tokenizer.json",
    "tokenizer_config.json",
    "config.json",
    "sentence_bert_config.json",
    "1_Pooling/config.json",
)


@dataclass(frozen=True)
class ModelFiles:
    folder: Path
    graph: Path

    def settings(self, name: str) -> dict[str, Any]:
        file = self.folder / name
        return dict(json.loads(file.read_bytes())) if file.is_file() else {}

    def identity(self) -> str:
        """Changes when any of the files does."""
        files = [*self.graph.parent.glob(f"{self.graph.name}*")]
        files += [self.folder / each for each in _SETTINGS]
        found = [(each.resolve(), each.stat()) for each in sorted(files) if each.is_file()]
        return cache_key(*((str(path), about.st_size, about.st_mtime_ns) for path, about in found))


def locate(name: str, base: Path, store: DiskCache) -> ModelFiles:
    path = base / Path(name).expanduser()
    if path.is_file():
        beside = (path.parent / "tokenizer.json").is_file()
        return _in_folder(path.parent if beside else path.parent.parent, path)
    if path.is_dir():
        graphs = [each.relative_to(path).as_posix() for each in path.glob("**/*.onnx")]
        return _in_folder(path, path / _graph_among(graphs, None))
    hub = HUB_NAME.fullmatch(name)
    if not hub or hub["repo"].endswith(".onnx"):
        raise ConfigError(
            f"there is no embedder at {path}",
            fix="give a folder with an .onnx file and tokenizer.json, or a hub name, `owner/model`",
        )
    return _from_hub(hub["repo"], hub["revision"], hub["file"], store)


def _in_folder(folder: Path, graph: Path) -> ModelFiles:
    if not (folder / "tokenizer.json").is_file():
        raise ConfigError(
            "the embedder has no tokenizer.json", fix="export the model with its fast tokenizer"
        )
    return ModelFiles(folder, graph)


def _graph_among(graphs: list[str], wanted: str | None) -> str:
    for each in (wanted, f"onnx/{wanted}") if wanted else _USUAL_GRAPHS:
        if each in graphs:
            return each
    if not graphs:
        raise ConfigError(
            "this model has no .onnx file",
            fix="name an ONNX export of it, such as those under `Xenova/` on the hub",
        )
    if len(graphs) == 1 and not wanted:
        return graphs[0]
    raise ConfigError(
        f"it has no file `{wanted}`" if wanted else "it has several .onnx files",
        fix=f"name one, by its path or after a colon: {suggest(wanted or '', sorted(graphs))}",
    )


def _from_hub(repo: str, revision: str | None, wanted: str | None, store: DiskCache) -> ModelFiles:
    """A note remembers where a name led, so that a cached model needs no network."""
    key = cache_key("hub", repo, revision, wanted)
    note = store.read_note(key)
    if not note or not all(Path(each).exists() for each in note):
        note = _download(repo, revision, wanted)
        store.write_note(key, note)
    return _in_folder(Path(note[0]), Path(note[1]))


def _download(repo: str, revision: str | None, wanted: str | None) -> list[str]:
    """The folder, then the graph, then the other files."""
    with hub_errors("a folder with the model"):
        about = HfApi().model_info(repo, revision=revision, timeout=30)
        files = [each.rfilename for each in about.siblings or ()]
        graph = _graph_among([each for each in files if each.endswith(".onnx")], wanted)
        # A large model keeps its weights beside the graph, under a longer name.
        names = [each for each in sorted(files) if each.startswith(graph)]
        names += [each for each in _SETTINGS if each in files]
        paths = [Path(hf_hub_download(repo, each, revision=about.sha)) for each in names]
    return [str(each.absolute()) for each in (paths[0].parents[graph.count("/")], *paths)]
