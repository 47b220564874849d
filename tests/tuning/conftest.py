from functools import cache

import pytest

from lattice.heads import encoder

_open_once = cache(encoder.open_session)


@pytest.fixture(autouse=True)
def one_onnx_session(monkeypatch):
    """Every command would load the embedder's graph again, and it holds no state."""
    monkeypatch.setattr(encoder, "open_session", _open_once)
