"""Finds the GGUF file for a model's name, or downloads and converts it once."""

import atexit
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from lattice.downloads import HUB_NAME, hub_errors
from lattice.lir.errors import ConfigError, suggest
from lattice.models.local.convert import USE_A_GGUF, check_convertible, convert
from lattice.util.cache import cache_folder, cache_key

_SHARD = re.compile(r"-\d{5}-of-\d{5}(?=\.gguf$)")
_SETTINGS = ("config.json", "tokenizer.json", "tokenizer_config.json", "chat_template.jinja")
_NEEDED = _SETTINGS[:3]
_NOT_A_MODEL = re.compile(
    r"mmproj|(^|/)(mtp|eagle3|dflash|dspark)[-_][^/]*$|(^|/)imatrix[^/]*$|imatrix\.gguf$",
    re.IGNORECASE,
)
"""Image encoders and importance matrices, and the draft models that speed up generation."""
_MAY_BE_A_DRAFT = re.compile(r"imatrix|mtp|eagle3|dflash|dspark", re.IGNORECASE)
"""Elsewhere in a name, these may also describe the model itself."""
_PREFERRED_BUILDS = ("q8_0", "q4_k_m")


def fingerprint(file: Path) -> tuple[str, int, int]:
    status = file.stat()
    return str(file.resolve()), status.st_size, status.st_mtime_ns


@contextmanager
def whole_or_absent(target: Path) -> Iterator[Path]:
    """Yield a temporary path, which replaces `target` only if the writing ends well."""
    partial = target.with_suffix(".partial")

    def discard() -> None:
        partial.unlink(missing_ok=True)

    atexit.register(discard)  # The program may exit while another thread is writing.
    try:
        yield partial
        partial.replace(target)
    finally:
        discard()
        atexit.unregister(discard)


def locate(name: str, base: Path) -> Path:
    path = base / Path(name).expanduser()
    try:
        if path.is_file():
            return path
        if path.is_dir():
            stamp = cache_key(*map(fingerprint, sorted(path.glob("*.*"))))
            return _converted(path, f"{path.resolve().name}-{stamp}", name)
        hub = HUB_NAME.fullmatch(name)
        if not hub or hub["repo"].endswith(".gguf"):
            raise ConfigError(
                f"there is no model at {path}",
                fix="give the path of a .gguf file or a safetensors folder, or a hub name, "
                "`owner/model`",
            )
        return _from_hub(name, hub["repo"], hub["revision"], hub["file"])
    except ConfigError as error:
        error.where = f"local:{name}"
        raise
    except (ValueError, LookupError) as error:
        raise ConfigError(
            f"the model's files are damaged or of an unknown kind ({error!r})",
            where=f"local:{name}",
            fix=f"download them again, or {USE_A_GGUF}",
        ) from error
    except OSError as error:
        raise ConfigError(
            f"cannot store or read the model: {error}",
            where=f"local:{name}",
            fix=f"free some space, or set LATTICE_CACHE to another folder than {cache_folder()}",
        ) from error


def _converted(folder: Path, stem: str, title: str) -> Path:
    target = cache_folder() / "models" / f"{stem}-Q8_0.gguf"
    target.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(target.with_suffix(".lock")):
        if not target.exists():
            _check_complete([file.name for file in folder.iterdir()])
            with whole_or_absent(target) as partial:
                convert(folder, partial, title)
    return target


def _check_complete(files: list[str]) -> None:
    missing = [each for each in _NEEDED if each not in files]
    missing += [] if any(each.endswith(".safetensors") for each in files) else ["*.safetensors"]
    if missing:
        raise ConfigError(
            f"this is not a whole language model: it lacks {', '.join(missing)}",
            fix="name a .gguf file, or a model with safetensors weights and its tokenizer",
        )


def _from_hub(name: str, repo: str, revision: str | None, wanted: str | None) -> Path:
    """Return a hub model's file. A note records it, so that a cached model needs no network."""
    note = cache_folder() / "names" / f"{repo.replace('/', '--')}-{cache_key(name)}.txt"
    note.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(note.with_suffix(".lock")):
        if note.exists() and (known := Path(note.read_text("utf-8"))).is_file():
            return known
        with hub_errors("a .gguf file"):
            found = _download(repo, revision, wanted)
        with whole_or_absent(note) as partial:
            partial.write_text(str(found.absolute()), "utf-8")
    return found


def _download(repo: str, revision: str | None, wanted: str | None) -> Path:
    from huggingface_hub import HfApi, hf_hub_download  # Slow, and a cached model needs neither.

    about = HfApi().model_info(repo, revision=revision, timeout=30)
    files = sorted(each.rfilename for each in about.siblings or ())

    def fetch(names: list[str]) -> Path:
        paths = [hf_hub_download(repo, each, revision=about.sha) for each in names]
        return Path(paths[0])

    builds = [each for each in files if each.endswith(".gguf") and not _NOT_A_MODEL.search(each)]
    if builds or wanted:
        return fetch(_build(builds, wanted))
    _check_complete(files)
    folder = fetch([each for each in _SETTINGS if each in files]).parent
    check_convertible(folder)  # Before gigabytes of weights are downloaded for nothing.
    fetch([each for each in files if re.fullmatch(r"model[^/]*\.safetensors", each)])
    return _converted(folder, f"{repo.replace('/', '--')}-{about.sha}", repo)


def _build(files: list[str], wanted: str | None) -> list[str]:
    """Choose the files of the GGUF build that is meant: several, if it comes in shards."""
    builds: dict[str, list[str]] = {}
    for file in files:
        builds.setdefault(_SHARD.sub("", file), []).append(file)
    wanted = wanted and _SHARD.sub("", wanted)
    if not wanted and len(builds) == 1:
        return files
    for ending in [wanted] if wanted else _PREFERRED_BUILDS:
        pattern = rf"(^|[-_./]){re.escape(ending.removesuffix('.gguf'))}\.gguf$"
        matching = [each for each in builds if re.search(pattern, each, re.IGNORECASE)]
        exact = [each for each in matching if each.lower() == ending.lower()]
        plain = [each for each in matching if not _MAY_BE_A_DRAFT.search(each)]
        if len(best := exact or plain or matching) == 1:
            return builds[best[0]]
    raise ConfigError(
        f"no single GGUF file there matches `{wanted}`" if wanted else "it has several GGUF files",
        fix=f"name one after a colon: {suggest('', builds)}" if builds else f"remove `:{wanted}`",
    )
