"""Makes the graph that an embedder runs, once, and keeps it in the cache.

An 8-bit copy is over twice as fast, and opens at once. It is used only if its vectors are close to
the original's on this machine. Otherwise an ONNX model runs as it is, and safetensors in float32.
"""

import json
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from lattice.heads.background_texts import BACKGROUND
from lattice.heads.encoder import Encoder
from lattice.heads.files import ModelFiles
from lattice.heads.onnx_graph import external_files
from lattice.lir.errors import ConfigError

_VERSION = 2
_GRAPH = "model.onnx"
_NARROWEST_QUANTISED = 128
"""A narrower model gains no speed, and loses more."""
_LEAST_COSINE = 0.99
_SAMPLE = (*BACKGROUND[::4], " ".join(BACKGROUND[:20]))


def prepared(files: ModelFiles, cache: Path) -> ModelFiles:
    """Return the files with the graph to run. One process makes it, and others wait."""
    is_onnx = files.graph.suffix != ".safetensors"
    if is_onnx and files.is_named:
        return _with_graph(files, files.graph)
    folder = cache / "embedders" / f"{files.weights_identity()}-v{_VERSION}"
    try:
        if not folder.is_dir():
            with FileLock(folder.with_suffix(".lock")):
                _make(files, folder, is_onnx)
    except OSError as error:
        if not is_onnx:
            raise ConfigError(
                f"its ONNX form cannot be written to {folder.parent}: {error.strerror or error}",
                fix="free some disk space, or set LATTICE_CACHE to a folder that you can write to",
            ) from error
    return _with_graph(files, folder / _GRAPH if (folder / _GRAPH).is_file() else files.graph)


def _make(files: ModelFiles, folder: Path, is_onnx: bool) -> None:
    """Make the folder. It is empty where the model is to run as it is."""
    if folder.is_dir():
        return
    from lattice.heads.conversion import check_convertible, convert

    config, partial = files.settings("config.json"), folder.with_suffix(".partial")
    exact, fast = partial / "exact" / _GRAPH, partial / "fast" / _GRAPH
    shutil.rmtree(partial, ignore_errors=True)
    for graph in (exact, fast):
        graph.parent.mkdir(parents=True)
    if not is_onnx:
        check_convertible(config)
        _refuse_extra_modules(files.folder / "modules.json")
        convert(files.graph, config, exact, is_quantised=False)
    chosen, original = exact, _with_graph(files, files.graph if is_onnx else exact)
    # An export with its weights in other files is too large to load whole.
    if config.get("hidden_size", 0) >= _NARROWEST_QUANTISED and not (is_onnx and original.weights):
        encoder = Encoder(original, "", None)
        with suppress(ConfigError, KeyError):  # It is an export of another kind of model.
            check_convertible(config)
            convert(files.graph, config, fast, is_quantised=True)
            if _agree(encoder, Encoder(_with_graph(files, fast), "", None)):
                chosen = fast
        del encoder  # Windows cannot move a file that is mapped.
    chosen.parent.rename(folder)
    shutil.rmtree(partial, ignore_errors=True)


def _agree(original: Encoder, copy: Encoder) -> bool:
    views = zip(original.embed(_SAMPLE), copy.embed(_SAMPLE), strict=True)
    return all(a.shape == b.shape and (a * b).sum(axis=1).mean() >= _LEAST_COSINE for a, b in views)


def _with_graph(files: ModelFiles, graph: Path) -> ModelFiles:
    weights = tuple(graph.parent / each for each in external_files(graph))
    return replace(files, graph=graph, weights=weights)


def _refuse_extra_modules(file: Path) -> None:
    """Refuse a model with a projection after its pooling, which conversion would leave out."""
    for module in json.loads(file.read_bytes()) if file.is_file() else ():
        kind = module["type"].rpartition(".")[2]
        if kind not in ("Transformer", "Pooling", "Normalize"):
            raise ConfigError(
                f"it has a `{kind}` module, which cannot be converted",
                fix="name an ONNX export of it that has a `sentence_embedding` output",
            )
