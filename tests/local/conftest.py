from pathlib import Path

import pytest

from lattice.models.local import LocalModel
from lattice.models.local.files import locate
from tests.local.support import TINY


@pytest.fixture(scope="session")
def gguf():
    """Downloaded and converted into the user's own cache, once."""
    return locate(TINY, Path())


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("LATTICE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
async def model(gguf, cache):
    model = LocalModel(str(gguf), base=Path(), context_tokens=2048)
    yield model
    await model.aclose()
