import pytest


@pytest.fixture
def saved(tmp_path):
    """Writes text or bytes to a file, exactly as given."""

    def save(content, name="t.csv", encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return path

    return save


@pytest.fixture
def order():
    return {
        "type": "object",
        "required": ["order_id", "text"],
        "properties": {
            "order_id": {"type": "string"},
            "text": {"type": "string"},
            "amount": {"type": "number"},
            "due": {"type": "string", "format": "date"},
        },
    }
