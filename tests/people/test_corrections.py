"""`corrects` holds a person to the rules that the model was held to."""

import pytest

from lattice import LatticeError, Runtime, Workflow
from tests.people.support import CANDIDATE, INVOICE, SUPPLIERS, TEAMS, correcting, waiting_on

BALANCED = "$out.total == sum([line.amount ?? 0 for line in $out.lines ?? []])"


@pytest.mark.parametrize(
    ("workflow", "reply", "candidate", "wrong", "right", "result"),
    [
        (correcting("classify", TEAMS), "007", "007", {"sales": "not one of"}, "billing", None),
        (
            correcting("classify", TEAMS, multiple=True),
            ["007"],
            ["007"],
            {("007", "007"): "unique"},
            ["billing", "007"],
            None,
        ),
        (
            correcting("choose", SUPPLIERS),
            "s1",
            SUPPLIERS[0],
            {"s3": "not one of the options", None: "not one of the options"},
            2,
            SUPPLIERS[1],
        ),
        (
            correcting("write", max_words=3),
            "Thank you",
            "Thank you",
            {"far too many words": "the limit is 3", 7: "not of type"},
            "Many thanks",
            None,
        ),
    ],
    ids=["classify", "multiple", "choose", "write"],
)
async def test_each_op_can_be_corrected(workflow, reply, candidate, wrong, right, result):
    request = await waiting_on(workflow, reply)
    assert (request.corrects, request.candidate) == ("guess", candidate)
    assert request.input == {"text": "a letter"} and "confidence is 0.1" in request.reason
    async with Runtime() as runtime:
        for answer, why in wrong.items():
            with pytest.raises(LatticeError, match=why) as refusal:
                await runtime.answer(request, answer)
            assert refusal.value.code == "invalid_answer"
        assert (await runtime.answer(request, right)).output == (result or right)


async def test_an_extraction_that_failed_its_checks_cannot_be_accepted_as_it_is():
    workflow = correcting("extract", INVOICE, checks=[BALANCED], repairs=0)
    request = await waiting_on(workflow, CANDIDATE | {"total": 60})
    assert request.candidate["total"] == 60 and "does not hold" in request.reason
    async with Runtime() as runtime:
        with pytest.raises(LatticeError, match="does not hold"):
            await runtime.answer(request, request.candidate)
        assert (await runtime.answer(request, CANDIDATE)).output == CANDIDATE


async def test_checks_read_the_state_of_the_run():
    workflow = Workflow("flow")
    order = workflow.pack("order", {"paid": 80})
    checks = [lambda out: out.total <= order.paid]
    guess = workflow.extract("guess", INVOICE, checks=checks, min_confidence=0.9)
    workflow.human("fix", corrects=guess, checks=["$out.number != ($in.taken ?? $in.text)"])
    request = await waiting_on(workflow, CANDIDATE, {"text": "B-2"})
    async with Runtime() as runtime:
        for wrong, check in (({"total": 80.01}, "order.paid"), ({"number": "B-2"}, "in.taken")):
            with pytest.raises(LatticeError, match=f"{check}.* does not hold"):
                await runtime.answer(request, CANDIDATE | wrong)
        assert (await runtime.answer(request, CANDIDATE | {"total": 80})).output["total"] == 80


async def test_an_option_cannot_be_edited_while_it_is_chosen():
    request = await waiting_on(correcting("choose", SUPPLIERS), "s1")
    assert request.options == {"s1": SUPPLIERS[0], "2": SUPPLIERS[1]}
    async with Runtime() as runtime:
        with pytest.raises(LatticeError, match="differs from the option `s1`"):
            await runtime.answer(request, {"id": "s1", "name": "Someone else"})
        assert (await runtime.answer(request, request.candidate)).output == SUPPLIERS[0]


async def test_nobody_is_asked_to_choose_among_nothing():
    async with Runtime() as runtime:
        run = await runtime.run(correcting("choose", "$in.options"), {"options": []})
        assert run.status == "failed" and "nothing for a person to choose" in run.error
