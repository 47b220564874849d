"""The user's cache folder, which holds only what can be made again."""

import hashlib
import json
import os
import secrets
from contextlib import suppress
from pathlib import Path

from lattice.lir.values import Json


def cache_folder() -> Path:
    import platformdirs

    return Path(os.environ.get("LATTICE_CACHE") or platformdirs.user_cache_path("lattice"))


def cache_key(*parts: object) -> str:
    """Return a name in the cache for what is made from these parts."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def load_json(path: Path) -> Json:
    """Return what was saved at the path, or None if it is missing or damaged."""
    with suppress(OSError, ValueError):
        return json.loads(path.read_bytes())
    return None


def save_json(path: Path, value: Json) -> None:
    """Save a value in one step, in a folder that only this user can read, if that is possible."""
    partial = path.with_suffix(f".{secrets.token_hex(4)}")
    with suppress(OSError):
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        partial.write_text(json.dumps(value))
        partial.replace(path)
