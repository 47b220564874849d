import pytest

from lattice import LatticeError, Runtime
from lattice.testing import ModelError, ModelReply, ScriptedModel
from tests.ladder.support import CLAIM, GOOD, INTENT, TEXT, escalating, extract, record

CAUSES = {
    "invalid": ("", 3),
    "unsure": (ModelReply("other", confidence=0.4), 1),
    "refused": (ModelReply("I cannot help.", "refused"), 1),
    "truncated": (ModelReply("oth", "truncated"), 1),
    "too_long": (ModelError("too_long", "no room"), 1),
    "unavailable": (ModelError("unavailable", "down"), 3),
}
SURE = INTENT | {"min_confidence": 0.8}


def classes(*replies):
    names = "SMALL_EXEC", "MEDIUM_PLAN", "LARGE_JUDGE"
    return {name: ScriptedModel({"n": each}) for name, each in zip(names, replies, strict=False)}


@pytest.mark.parametrize("cause", CAUSES)
async def test_each_cause_escalates_by_its_rule(ask, cause):
    reply, calls = CAUSES[cause]
    models = classes(reply, "refund")
    result = await ask(escalating(SURE, cause), TEXT, models=models)
    assert (result.value, len(models["SMALL_EXEC"].requests)) == ("refund", calls)
    assert result.notes("escalation") == [
        {"from": "SMALL_EXEC", "to": "MEDIUM_PLAN", "cause": cause}
    ]


@pytest.mark.parametrize("cause", CAUSES)
async def test_no_other_rule_matches_it(ask, cause):
    models = classes(CAUSES[cause][0], "refund")
    result = await ask(escalating(SURE, *CAUSES.keys() - {cause}), TEXT, models=models)
    assert result.outcome == ("unsure" if cause == "unsure" else "failed")
    assert not models["MEDIUM_PLAN"].requests


async def test_each_of_three_models_has_its_own_repairs(ask):
    rules = [{"to": to, "after": ["invalid"]} for to in ("MEDIUM_PLAN", "LARGE_JUDGE")]
    models = classes("?", "?", ["?", GOOD])
    result = await ask(CLAIM | {"escalate": rules, "repairs": 1}, TEXT, models=models)
    assert result.value == GOOD
    assert [len(model.requests) for model in models.values()] == [2, 2, 2]


async def test_an_escalation_to_the_same_model_is_skipped(ask):
    models = {"SMALL_EXEC": ScriptedModel({"n": "?"})}
    result = await ask(escalating(INTENT, "invalid"), TEXT, models=models)
    assert (result.outcome, result.calls, result.notes("escalation")) == ("failed", 3, [])


async def test_a_failed_escalation_keeps_the_last_candidate(ask):
    models = classes(CAUSES["unsure"][0], CAUSES["refused"][0])
    result = await ask(escalating(SURE, "unsure"), TEXT, models=models)
    assert (result.outcome, result.value, result.candidate) == ("failed", None, "other")


async def test_a_retry_sends_the_same_request_and_spends_no_repair(ask):
    result = await ask(INTENT | {"repairs": 0}, TEXT, CAUSES["unavailable"][0], "refund")
    assert result.value == "refund"
    assert result.requests[0] == result.requests[1]


@pytest.mark.parametrize(
    ("second", "outcome"), [("refund", "ok"), ("other", "unsure"), ("", "unsure")]
)
async def test_a_model_with_no_confidence_is_asked_again_in_other_words(ask, second, outcome):
    result = await ask(SURE, TEXT, ModelReply("refund"), ModelReply(second))
    assert (result.outcome, result.calls) == (outcome, 2)
    assert result.requests[0].messages != result.requests[1].messages


async def test_no_second_opinion_is_bought_unless_confidence_matters(ask):
    assert (await ask(INTENT, TEXT, ModelReply("refund"))).calls == 1


@pytest.mark.parametrize(("least", "outcome"), [(0.5, "ok"), (0.6, "unsure")])
async def test_agreement_is_the_share_of_fields(ask, least, outcome):
    node = extract(record(a="number", b="number"), min_confidence=least)
    replies = ModelReply('{"a": 1, "b": 2}'), ModelReply('{"a": 1.0, "b": 3}')
    assert (await ask(node, TEXT, *replies)).outcome == outcome


async def test_a_confident_repair_does_not_vouch_for_frozen_fields(ask):
    first = ModelReply('{"order_id": "A-1234", "amount": 41}', confidence=0.3)
    result = await ask(CLAIM | {"min_confidence": 0.8}, TEXT, first, {"amount": 40})
    assert (result.outcome, result.candidate) == ("unsure", GOOD)


async def test_a_node_with_no_script_is_a_clear_error(workflow):
    async with Runtime(models=ScriptedModel({"m": "refund"}), journal=":memory:") as runtime:
        with pytest.raises(LatticeError, match="no reply for the node `n`"):
            await runtime.run(workflow(INTENT), {"text": TEXT})
