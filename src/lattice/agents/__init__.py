"""Agents: the base of your own, and the built-in tool agent, critic and human agent."""

from lattice.agents.base import AgentResult, BaseAgent
from lattice.agents.built_in import AgentError
from lattice.agents.critic import Critic, Critique, Principle
from lattice.agents.human import AuditEntry, HumanAgent
from lattice.agents.tool_agent import ToolAgent, ToolRegistry

__all__ = [
    "AgentError",
    "AgentResult",
    "AuditEntry",
    "BaseAgent",
    "Critic",
    "Critique",
    "HumanAgent",
    "Principle",
    "ToolAgent",
    "ToolRegistry",
]
