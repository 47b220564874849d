"""The base class and the types for writing an agent of your own."""

from lattice.contracts.agents import AgentResult, BaseAgent

__all__ = ["AgentResult", "BaseAgent"]
