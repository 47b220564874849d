import math

import pytest

from lattice import LatticeError, Runtime
from lattice.agents import AgentError, Critic, Principle
from lattice.testing import ModelError, ModelReply, ScriptedModel
from tests.agents.shop import LOOK_UP, Shop


async def review(script, *shown, **settings):
    model = ScriptedModel({"suggest": "Say 40."} | script)
    async with Runtime(models=model, journal=":memory:") as runtime:
        found = await Critic(**settings).review(*shown or ("Total?", "It is 41."), runtime=runtime)
    return found, [each.messages for each in model.requests if each.node == "grade"]


async def test_the_score_is_the_weighted_belief_in_each_principle():
    grades = [ModelReply("yes", confidence=0.75), ModelReply("no", confidence=0.8)]
    principles = {"accuracy": 3, "tone": Principle("Is it {{ $polite }}?")}
    found, asked = await review({"grade": grades}, principles=principles, min_score=0.8)
    assert found.scores == {"accuracy": 0.9, "tone": 0.059}
    assert (found.score, found.passed, found.suggestion) == (0.69, False, "Say 40.")
    assert asked[1][-1].content.endswith("Question: Is it {{ $polite }}?")


async def test_the_five_defaults_differ_only_in_their_last_line():
    found, asked = await review({"grade": "yes"})
    assert [*found.scores] == ["helpfulness", "accuracy", "safety", "coherence", "completeness"]
    assert (found.passed, found.suggestion) == (True, "")
    assert len({(each[:-1], each[-1].content.rpartition("\n")[0]) for each in asked}) == 1


async def test_a_false_answer_fails_however_well_it_is_put():
    found, _ = await review({"grade": ["yes", "no", "yes"]})
    assert not found.passed


@pytest.mark.parametrize(
    ("answer", "stray"),
    [
        ("Ida paid $1,234.50 (on time). That's all.", None),
        ({"payer": "Ida", "total": 1234.5}, None),
        ("It was 1,243.50, from Leo.", "1243.50, Leo"),
        ("", None),
    ],
)
async def test_figures_and_names_that_the_evidence_lacks_are_pointed_out(answer, stray):
    _, asked = await review({"grade": "yes"}, "Who paid?", answer, {"by": "Ida", "sum": 1234.5})
    lines = dict(line.partition(":")[::2] for line in asked[0][-1].content.splitlines())
    assert "1234.5" in lines["Evidence"]
    assert lines.get("Not found in the evidence") == (stray and f" {stray}")


async def test_with_no_model_there_is_an_error_and_no_score(project):
    with pytest.raises(AgentError, match="unavailable"):
        await review({"grade": ModelError("unavailable", "down", retry_after=0)})
    project.write("lattice.toml", '[models]\nSMALL_EXEC = "local:./absent.gguf"')
    with pytest.raises(LatticeError, match=r"absent\.gguf"):
        await Critic().review("Total?", "It is 40.")


async def test_an_agent_revises_from_the_suggestion_without_calling_tools_again():
    shop, critic = Shop(), Critic(principles=["accuracy"])
    script = {"answer": "It is 41.", "grade": ["no", "yes"], "suggest": "Say 40.", "revise": "40."}
    run = await shop.run(LOOK_UP | script, critic=critic)
    assert (run.output, shop.called) == ("40.", ["order"])
    assert '"total": 40' in shop.shown_to("grade")[0]
    assert "Say 40." in shop.shown_to("revise")[0]


@pytest.mark.parametrize("revisions", [0, 2])
async def test_an_answer_that_never_passes_is_unsure(revisions):
    shop, critic = Shop(), Critic(principles=["accuracy"], max_revisions=revisions)
    run = await shop.run(LOOK_UP | {"grade": "no", "suggest": "?", "revise": "No."}, critic=critic)
    assert (run.is_unsure, run.output, len(shop.shown_to("revise"))) == (True, None, revisions)
    assert "scored the answer 0 (`min_score` is 0.7)" in run.error


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"principles": {"acuracy": 1}}, "did you mean `accuracy`"),
        ({"principles": {"accuracy": 0}}, "greater than 0"),
        ({"principles": {"accuracy": math.nan}}, "weight"),
        ({"principles": {}}, "at least 1"),
        ({"min_score": 70}, "min_score"),
    ],
)
def test_bad_settings_are_named(settings, said):
    with pytest.raises(LatticeError, match=said):
        Critic(**settings)


@pytest.mark.model
async def test_a_real_model_gives_nonsense_a_low_score():
    critic = Critic(principles={"helpfulness": 1, "coherence": 1})
    async with Runtime(models="local:HuggingFaceTB/SmolLM2-135M-Instruct") as runtime:
        found = await critic.review("When does the shop open?", "xq zzv 7 blorp", runtime=runtime)
    assert found.score < 0.5 and not found.passed
