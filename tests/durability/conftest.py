import pytest

from tests.durability.shop import Shop


@pytest.fixture
def shop(project):
    shop = Shop(project)
    yield shop
    shop.close()
