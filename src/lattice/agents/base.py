"""What a user's own agent is built from."""

from lattice.contracts.agents import AgentResult, BaseAgent

__all__ = ["AgentResult", "BaseAgent"]
