import pytest

from lattice.heads import LearnedTier


@pytest.fixture(scope="session")
def tier(tmp_path_factory):
    return LearnedTier(cache=tmp_path_factory.mktemp("cache"), threads=1)
