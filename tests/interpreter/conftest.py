import pytest

from lattice import Runtime


@pytest.fixture
def run(project):
    async def run(text, given=None, **options):
        async with Runtime(journal=":memory:", **options) as runtime:
            finished = await runtime.run(project.workflow(text), given)
            await runtime.replay(finished)
            return finished

    return run
