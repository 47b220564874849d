import pytest

from lattice import AgentResult, BaseAgent, LatticeError, Runtime


class Plain(BaseAgent):
    def execute(self, task, context=None):
        return AgentResult(agent_id=self.agent_id, task=task, output=task)


class Narrow(BaseAgent):
    async def execute(self, task):
        return AgentResult(agent_id=self.agent_id, task=task, output=task)


@pytest.mark.parametrize("kind", [Plain, Narrow])
def test_an_agent_that_cannot_be_called_is_refused_before_any_run(kind):
    with pytest.raises(LatticeError, match="async def execute"):
        Runtime(agents=[kind("echo")])
