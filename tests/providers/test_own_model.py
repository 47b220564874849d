import re
from pathlib import Path
from types import SimpleNamespace

import pytest

from lattice import LatticeError, Runtime
from lattice.models import ModelProfile, ModelReply
from tests.providers.support import INTENT, TEXT, one_node

PAGE = Path(__file__).parents[2] / "docs" / "models.md"


async def run_on(project, model):
    async with Runtime(models=model, journal=":memory:") as runtime:
        return await runtime.run(one_node(project, INTENT), {"text": TEXT})


def giving(reply):
    async def complete(request):
        return reply

    return SimpleNamespace(profile=ModelProfile("own", usd_per_mtok=(1, 1)), complete=complete)


async def test_the_documented_model_works(project):
    async def generate(messages, max_tokens):
        yield "ref"
        yield "und"

    names = {"backend": SimpleNamespace(generate=generate)}
    exec(re.search(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)[1], names)
    assert (await run_on(project, names["InHouse"]())).output == "refund"


async def test_a_reply_may_state_its_own_cost(project):
    run = await run_on(project, giving(ModelReply("refund", cost_usd=0.000007)))
    assert run.total_cost_usd == 0.000007


@pytest.mark.parametrize(
    "reply", ["refund", ModelReply(None), ModelReply("refund", cost_usd=float("nan"))]
)
async def test_a_reply_of_the_wrong_kind_is_explained(project, reply):
    with pytest.raises(LatticeError, match=r"the model own gave .*\n  fix:"):
        await run_on(project, giving(reply))
