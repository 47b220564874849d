import pytest

from lattice import Runtime
from tests.planning.support import Shop, planning_model


@pytest.fixture
def shop():
    return Shop()


@pytest.fixture
def model():
    return planning_model()


@pytest.fixture
async def runtime(shop, model):
    async with Runtime(tools=shop.tools, models=model, journal=":memory:") as opened:
        yield opened
