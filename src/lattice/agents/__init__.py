"""Agents."""

from lattice.agents.base import AgentResult, BaseAgent

__all__ = ["AgentResult", "BaseAgent"]
