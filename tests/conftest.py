import pytest

from tests.support import Project


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    """No test finds another's lattice.toml or journal."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LATTICE_HOME", str(tmp_path / ".lattice"))


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)
