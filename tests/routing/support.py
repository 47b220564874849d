import numpy as np

from lattice import AgentResult, BaseAgent

SIZE = 24


class Named(BaseAgent):
    """Answers with its own id."""

    effect = "read"

    async def execute(self, task, context=None):
        return AgentResult(agent_id=self.agent_id, task=task, output=self.agent_id)


def team(names="abc"):
    return [Named(name) for name in names]


def tasks(count, names="abc", seed=0):
    """Vectors in clusters, each with the one agent that can do it."""
    centres = np.random.default_rng(99).normal(size=(8, SIZE))
    dice = np.random.default_rng(seed)
    for at in dice.integers(len(names), size=count):
        yield (centres[at] + dice.normal(0, 0.4, SIZE)).astype(np.float32), names[at]


async def play(router, stream, right=1.0, wrong=0.0):
    """Whether each choice was right."""
    were_right = []
    for task, best in stream:
        decision = await router.route(task)
        were_right.append(decision.agent_id == best)
        await router.feedback(decision, right if were_right[-1] else wrong)
    return were_right
