"""What is public is promised for ever, so adding to it must be deliberate."""

from importlib import import_module

import pytest
from pydantic import BaseModel

import lattice
from lattice import agents, models, testing

EXPORTS = {
    "lattice": """
        AgentResult BaseAgent Event Executor LatticeError Model NothingDone Plan Planner Report
        Router Run Runtime ScopedMemory Token ToolContext Verifier Workflow tool""",
    "lattice.agents": """
        AgentError AgentResult AuditEntry BaseAgent Critic Critique HumanAgent Principle ToolAgent
        ToolRegistry""",
    "lattice.agents.base": "AgentResult BaseAgent",
    "lattice.models": "Message Model ModelError ModelProfile ModelReply ModelRequest",
    "lattice.testing": "ModelError ModelReply ModelRequest ScriptedModel",
}

AGENT = "agent_id capabilities description effect execute max_cost_usd name output_schema stream"
MEMBERS = [
    (lattice.Planner(), "plan"),
    (lattice.Verifier(), "verify_plan"),
    (lattice.Executor(), "cancel execute get resume start"),
    (
        lattice.Plan(steps=[]),
        """Step budget concurrency from_json load name notes origin policies replace save steps task
        to_json to_yaml unplanned""",
    ),
    (
        lattice.Plan.Step(id="a", task="Greet Kim"),
        """agent agents approve args depends_on id inputs max_words model needs replace require
        retry task timeout tool""",
    ),
    (lattice.Router(), "aclose add_agent feedback learn remove_agent route"),
    (
        lattice.ScopedMemory(),
        "aclose clear compare_and_swap delete get keys path scope search set",
    ),
    (agents.ToolAgent("a"), AGENT),
    (agents.Critic(), f"{AGENT} review"),
    (agents.HumanAgent("a"), f"{AGENT} audit_log"),
    (agents.ToolRegistry(), "register"),
    (testing.ScriptedModel({}), "complete profile requests"),
    (
        models.ModelProfile("a"),
        "concurrency context_tokens is_embedded model_id name provider usd_per_mtok",
    ),
]


@pytest.mark.parametrize("name", EXPORTS)
def test_what_each_public_module_exports(name):
    module = import_module(name)
    assert sorted(module.__all__) == EXPORTS[name].split()
    for each in module.__all__:
        assert getattr(module, each).__name__ == each


def test_completion_offers_the_public_names_alone():
    assert [name for name in dir(lattice) if name[0] != "_"] == EXPORTS["lattice"].split()


@pytest.mark.parametrize(("made", "members"), MEMBERS, ids=[type(m).__name__ for m, _ in MEMBERS])
def test_what_a_public_object_shows(made, members):
    inherited = dir(BaseModel) if isinstance(made, BaseModel) else ()
    shown = {name for name in dir(made) if name[0] != "_" and name not in inherited}
    assert shown == set(members.split())
