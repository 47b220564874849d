import pytest

from lattice import Runtime
from lattice.agents import Critic


@pytest.mark.model
async def test_a_real_model_gives_nonsense_a_low_score():
    critic = Critic(principles={"helpfulness": 1, "coherence": 1})
    async with Runtime(models="local:HuggingFaceTB/SmolLM2-135M-Instruct") as runtime:
        found = await critic.review("When does the shop open?", "xq zzv 7 blorp", runtime=runtime)
    assert found.score < 0.5 and not found.passed
