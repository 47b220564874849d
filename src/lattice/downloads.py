"""What embedded language models and embedders share: hub names and the hub's errors."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from lattice.lir.errors import ConfigError

HUB_NAME = re.compile(r"(?P<repo>\w[\w.-]*/[\w.-]+)(@(?P<revision>[\w./-]+))?(:(?P<file>.+))?")

_MAY_DOWNLOAD = ContextVar("may_download", default=True)


class NotDownloaded(ConfigError):
    """A model is not on this machine, and the caller asked for no download."""

    code = "not_downloaded"


@contextmanager
def without_downloads() -> Iterator[None]:
    """Make what would ask the hub inside this block raise `NotDownloaded` instead."""
    token = _MAY_DOWNLOAD.set(False)
    try:
        yield
    finally:
        _MAY_DOWNLOAD.reset(token)


@contextmanager
def hub_errors(instead: str) -> Iterator[None]:
    """Turn the hub's errors into ours. `instead` names the file that a path could give."""
    if not _MAY_DOWNLOAD.get():
        raise NotDownloaded("it is not downloaded")
    import httpx2  # These take a quarter of a second, which a cached model need not pay.
    from huggingface_hub import errors

    try:
        yield
    except errors.GatedRepoError as error:
        raise ConfigError(
            "the hub restricts this model", fix="accept its terms on the hub, then set HF_TOKEN"
        ) from error
    except (
        errors.RepositoryNotFoundError,
        errors.RevisionNotFoundError,
        errors.HFValidationError,
    ) as error:
        raise ConfigError(
            "there is no such model on the hub, and no such path",
            fix="check the spelling; for a private model, set HF_TOKEN",
        ) from error
    except (httpx2.HTTPError, OSError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise ConfigError(
            f"the download failed: {reason}",
            fix="check the name, the connection and the free disk space, then run again; "
            f"or give the path of {instead}",
        ) from error
