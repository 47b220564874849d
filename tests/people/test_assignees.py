"""Named people: who may answer, approvals by two, and policies that name a group."""

import asyncio
import csv
from concurrent.futures import ThreadPoolExecutor

import pytest

from lattice import LatticeError, Runtime, Workflow, tool
from tests.journal.postgres import database_url, postgres  # noqa: F401

PEOPLE = """
[people]
lead = { groups = ["finance"] }
deputy = { groups = "finance", notify = "deputy@example.com" }
auditor = { groups = ["finance", "audit"] }
clerk = {}
"""
POLICY = """
[[policies]]
name = "finance-agrees"
tool = "pay"
require = 'approved(by="finance")'
"""
FLOW = """
input:
  type: object
  required: [amount, manager]
  properties: {amount: {type: number}, manager: {type: string}}
nodes:
  approve: {op: HUMAN, ask: "Pay {{ $in.amount }}?", out: $vars.approval, KEYS}
  pay: {op: TOOL_CALL, tool: pay, args: {amount: $in.amount}, out: $vars.paid}
edges:
  - {from: approve, to: pay, when: $vars.approval.approved}
output: $vars.paid ?? null
"""
YES, NO = {"approved": True}, {"approved": False}
GIVEN = {"amount": 140, "manager": "lead"}


class Office:
    def __init__(self, project, journal=None):
        self.project, self.journal, self.paid = project, journal, []
        self.configure(PEOPLE)

    def configure(self, text):
        self.project.write("lattice.toml", text)

    def flow(self, keys, more=""):
        return self.project.workflow(FLOW.replace("KEYS", keys) + more)

    async def people(self, *args):
        return await asyncio.to_thread(self.project.lattice, "people", *args)

    def runtime(self, **options):
        @tool(effect="once")
        def pay(amount: float) -> str:
            self.paid.append(amount)
            return "paid"

        return Runtime(tools=[pay], journal=self.journal, **options)


@pytest.fixture
def office(project):
    return Office(project)


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.cluster)])
def either_office(request, project):
    is_shared = request.param == "postgres"
    return Office(project, request.getfixturevalue("database_url") if is_shared else None)


async def code_of(attempt):
    with pytest.raises(LatticeError) as refused:
        await attempt
    return refused.value.code


async def errors_in(office, flow):
    async with office.runtime() as rt:
        return [each for each in (await rt.check(flow)).findings if each.severity == "error"]


async def test_only_the_assignee_sees_and_answers(either_office):
    office = either_office
    async with office.runtime() as rt:
        await rt.run(office.flow("assignee: finance, remind: 4h"), GIVEN)
        (request,) = await rt.inbox(by="deputy")
        for outsider in (None, "clerk", "finance", "Lead", "admin"):
            assert await rt.inbox(by=outsider) == []
            assert await rt.export_inbox("theirs.csv", by=outsider) == 0
            assert await code_of(rt.answer(request, YES, by=outsider)) == "not_assignee"
        assert office.paid == []
        run = await rt.answer(request, YES, by="lead")
        assert (run.output, office.paid) == ("paid", [140])
        assert (await rt.replay(run)).status == run.status
        # Once it is closed, an outsider is still not told what the answer was.
        assert await code_of(rt.answer(request, YES, by="clerk")) == "not_assignee"


async def test_two_different_people_must_approve(either_office):
    office = either_office
    async with office.runtime() as rt:
        await rt.run(office.flow("assignee: finance, approvals: 2"), GIVEN)
        (request,) = await rt.inbox(by="lead")
        assert (await rt.answer(request, YES | {"comment": "ok"}, by="lead")).status == "waiting"
        assert await code_of(rt.answer(request, YES, by="lead")) == "already_approved"
        (waiting,) = await rt.inbox(by="lead")
        assert (waiting.approved_by, waiting.approvals, office.paid) == (["lead"], 2, [])

        run = await rt.answer(request, YES, by="deputy")
        assert office.paid == [140]
        (ended,) = [each.data async for each in rt.events(run) if "by" in each.data]
        (first,) = ended["approvals"]
        assert (first["by"], first["value"]["comment"], ended["by"]) == ("lead", "ok", "deputy")
        assert (await rt.replay(run)).status == run.status


@pytest.mark.parametrize(
    "answers", [[("lead", NO)], [("lead", YES), ("deputy", NO)], [("lead", YES), ("lead", NO)]]
)
async def test_a_refusal_by_either_ends_it(office, answers):
    async with office.runtime() as rt:
        await rt.run(office.flow("assignee: finance, approvals: 2"), GIVEN)
        (request,) = await rt.inbox(by="lead")
        for name, answer in answers:
            run = await rt.answer(request, answer, by=name)
        assert (run.status, office.paid) == ("completed", [])


async def test_approvals_at_one_moment_count_once_each(either_office):
    office = either_office

    async def approve(request, name):
        async with office.runtime(config="lattice.toml") as own:
            try:
                await own.answer(request, YES, by=name)
            except LatticeError as error:
                return error.code

    async with office.runtime() as rt:
        run = await rt.run(office.flow("assignee: finance, approvals: 3"), GIVEN)
        (request,) = await rt.inbox(by="lead")
        with ThreadPoolExecutor(6) as threads:
            names = ["lead", "deputy"] * 3
            codes = list(threads.map(lambda name: asyncio.run(approve(request, name)), names))
        assert (codes.count(None), codes.count("already_approved"), office.paid) == (2, 4, [])
        assert (await rt.answer(request, YES, by="auditor")).run_id == run.run_id
        assert office.paid == [140]


async def test_both_must_approve_the_same_values_and_still_be_members(office):
    fields = "{approved: {type: boolean}, limit: {type: number}}"
    schema = f"schema: {{type: object, required: [approved], properties: {fields}}}"
    async with office.runtime() as rt:
        await rt.run(office.flow(f"assignee: finance, approvals: 2, {schema}"), GIVEN)
        (request,) = await rt.inbox(by="lead")
        await rt.answer(request, YES | {"limit": 5}, by="lead")
        assert (
            await code_of(rt.answer(request, YES | {"limit": 9}, by="deputy")) == "invalid_answer"
        )
        office.configure(PEOPLE.replace('lead = { groups = ["finance"] }', ""))
        assert (await rt.answer(request, YES | {"limit": 5}, by="deputy")).status == "waiting"
        assert (await rt.answer(request, YES | {"limit": 5}, by="auditor")).output == "paid"


@pytest.mark.parametrize(
    ("manager", "keys", "said"),
    [
        ("laed", "", "did you mean `lead`"),
        ("", "", "there is no person or group"),
        ("a\0" + "long" * 3000, "", "there is no person or group"),
        ("clerk", ", among: finance", "`clerk` is not among `finance`"),
        ("lead", ", approvals: 2", "2 people must approve, and `lead` has 1"),
    ],
    ids=range(5),
)
async def test_a_computed_name_that_stands_for_nobody_fails(either_office, manager, keys, said):
    office = either_office
    async with office.runtime() as rt:
        run = await rt.run(
            office.flow(f"assignee: $in.manager{keys}"), GIVEN | {"manager": manager}
        )
        assert (run.status, run.error_code, office.paid) == ("failed", "unknown_assignee", [])
        assert said in run.error
        assert await rt.inbox() == []
        assert (await rt.replay(run)).status == run.status


async def test_a_run_that_failed_for_want_of_a_person_goes_on_once_they_are_named(office):
    async with office.runtime() as rt:
        run = await rt.run(office.flow("assignee: $in.manager"), GIVEN | {"manager": "newcomer"})
        office.configure(f'{PEOPLE}newcomer = {{ groups = "finance" }}\n{POLICY}')
        assert (await rt.resume(run, failed=True)).status == "waiting"
        (request,) = await rt.inbox(by="newcomer")
        assert (await rt.answer(request, YES, by="newcomer")).output == "paid"


@pytest.mark.parametrize(
    ("keys", "code"),
    [
        ("assignee: finanse", "unknown_person"),
        ("""assignee: "{{ 'lead' if $in.amount > 5 else 'nobody' }}" """, "unknown_person"),
        ("assignee: $in.manager, among: finanse", "unknown_person"),
        ("assignee: clerk, among: finance", "unknown_person"),
        ("assignee: audit, approvals: 2", "too_few_people"),
        ("approvals: 2", "missing_key"),
        ("among: finance", "missing_key"),
        ("assignee: $in.amount", "type"),
        ("assignee: finance, remind: 0s", "bad_value"),
    ],
)
async def test_check_refuses_an_assignment_that_cannot_work(office, keys, code):
    assert [each.code for each in await errors_in(office, office.flow(keys))] == [code]


async def test_a_model_chooses_the_assignee_only_within_a_group(office):
    flow = """
    nodes:
      name: {op: LLM_WRITE, instruction: Who approves, input: a bill, max_words: 3, out: $vars.name}
      approve: {op: HUMAN, ask: Pay, assignee: $vars.name KEYS}
    edges: [{from: name, to: approve}]
    output: done
    """
    (error,) = await errors_in(office, office.project.workflow(flow.replace("KEYS", "")))
    assert error.code == "generated_assignee"
    limited = office.project.workflow(flow.replace(" KEYS", ", among: finance"))
    assert await errors_in(office, limited) == []


BY_AMOUNT = """assignee: "{{ 'lead' if $in.amount > 100 else 'clerk' }}" """


@pytest.mark.parametrize(
    ("keys", "rule", "fix"),
    [
        ("assignee: finance", 'approved(by="finance")', None),
        ("assignee: lead", 'approved(by="finance")', None),
        ("assignee: audit", 'approved(by="finance")', None),
        ("assignee: clerk", "approved()", None),
        ("assignee: $in.manager, among: finance", 'approved(by="finance")', None),
        (BY_AMOUNT, '$args.amount <= 100 or approved(by="finance")', None),
        (BY_AMOUNT, '$args.amount <= 50 or approved(by="finance")', "`among: finance`"),
        ("assignee: $in.manager", 'approved(by="finance")', "`among: finance`"),
        ("timeout: 1d", 'approved(by="finance")', "`assignee: finance`"),
        ("assignee: clerk", 'approved(by="finance")', "`assignee: finance`"),
        ("assignee: finance", 'approved(by="lead")', "`assignee: lead`"),
        ("assignee: finance", 'approved(by="finanse")', "did you mean `finance`"),
    ],
)
async def test_approved_by_is_proved(office, keys, rule, fix):
    policies = f"policies: [{{name: agreed, tool: pay, require: '{rule}'}}]\n"
    errors = await errors_in(office, office.flow(keys, policies))
    assert [fix in each.fix for each in errors] == ([True] if fix else []), errors


async def test_one_approval_by_a_group_still_permits_one_call(office):
    office.configure(PEOPLE + POLICY)
    twice = FLOW.replace("KEYS", "assignee: finance").replace(
        "edges:",
        "  more: {op: TOOL_CALL, tool: pay, args: {amount: 1}}\n"
        "edges:\n  - {from: approve, to: more, when: $vars.approval.approved}",
    )
    errors = await errors_in(office, office.project.workflow(twice))
    assert [each.code for each in errors] == ["shared_approval"]


async def test_someone_who_has_left_the_group_cannot_approve_for_it(office):
    office.configure(PEOPLE + POLICY)
    async with office.runtime() as rt:
        flow = office.flow("assignee: lead")
        await rt.run(flow, GIVEN)
        (request,) = await rt.inbox(by="lead")
        office.configure(PEOPLE.replace('lead = { groups = ["finance"] }', "lead = {}") + POLICY)
        assert await code_of(rt.answer(request, YES, by="lead")) == "not_assignee"
        assert not (await rt.check(flow)).is_safe

        assert "Too few people are left to answer 1" in (await office.people()).out
        refused = await office.people("reassign", "lead", "clerk")
        assert "`clerk` is not among `finance`" in refused.err
        assert (await office.people("reassign", "lead", "deputy")).status == 0
        assert (await rt.answer(request, YES, by="deputy")).output == "paid"


@pytest.mark.parametrize(
    ("keys", "handed_to", "by", "is_paid"),
    [
        ("assignee: lead", None, "lead", True),
        ("assignee: $in.manager", None, "lead", True),
        ("assignee: clerk", None, "clerk", False),
        ("timeout: 1d", None, "lead", False),
        ("assignee: lead", "deputy", "deputy", True),
        ("assignee: lead", "clerk", "clerk", False),
    ],
)
async def test_a_policy_added_later_looks_at_who_approved(office, keys, handed_to, by, is_paid):
    async with office.runtime() as rt:
        await rt.run(office.flow(keys), GIVEN)
        if handed_to:
            assert (await office.people("reassign", "lead", handed_to)).status == 0
        office.configure(PEOPLE + POLICY)
        (request,) = await rt.inbox(by=by)
        run = await rt.answer(request, YES, by=by)
        assert (run.error_code, office.paid) == ((None, [140]) if is_paid else ("policy", []))


async def test_a_fork_cannot_stand_in_for_the_assignee(office):
    flow = office.project.workflow("""
    nodes:
      limit: {op: HUMAN, ask: How much, schema: {type: number}, assignee: lead, out: $vars.limit}
      pay: {op: TOOL_CALL, tool: pay, args: {amount: $vars.limit}}
    edges: [{from: limit, to: pay}]
    output: $vars.limit
    """)
    async with office.runtime() as rt:
        run = await rt.run(flow, {})
        fork = rt.fork(run, at="pay", set={"limit": 9000}, allow_effects=True)
        assert await code_of(fork) == "not_assignee"
        await rt.answer((await rt.inbox(by="lead"))[0], 5, by="lead")
        assert (await rt.fork(run, at="pay", allow_effects=True)).status == "waiting"
        assert (len(await rt.inbox(by="lead")), await rt.inbox(), office.paid) == (1, [], [5])


async def test_a_sheet_is_held_to_its_reviewer(office):
    async with office.runtime() as rt:
        await rt.run(office.flow("assignee: finance, approvals: 2"), GIVEN)
        assert await rt.export_inbox("review.csv", by="lead") == 1
        path = office.project.folder / "review.csv"
        (row,) = csv.DictReader(path.read_text("utf-8-sig").splitlines(keepends=True))
        path.write_text(f"request_id,answer\n{row['request_id']},yes\n")

        (error,) = (await rt.answer_from(path, by="clerk")).errors
        assert error.code == "not_assignee"
        assert (await rt.answer_from(path, by="lead")).answered == 1
        assert ((await rt.answer_from(path, by="lead")).unchanged, office.paid) == (1, [])
        assert (await rt.answer_from(path, by="deputy")).answered == 1
        assert office.paid == [140]


def test_the_commands_hold_by_to_the_assignee(office):
    project = office.project
    project.workflow("""
    nodes: {ask: {op: HUMAN, ask: A private matter, assignee: finance, approvals: 2, out: $vars.a}}
    output: $vars.a.approved
    """)
    assert "waits for finance" in project.lattice("run", "flow.yaml", "--input", "{}").err
    others = project.lattice("inbox", "--by", "clerk")
    assert "private" not in others.out + others.err
    assert "1 for finance" in others.err
    request = project.lattice("inbox", "--by", "lead", "--json").line["request_id"]

    refused = project.lattice("answer", request, "yes", "--by", "clerk")
    assert refused.status == 2
    assert "assigned to `finance`" in refused.err
    first = project.lattice("answer", request, "yes", "--by", "lead")
    assert (first.status, "approved by lead; waits for someone else" in first.err) == (3, True)
    assert "1 of 2, by lead" in project.lattice("inbox", "--by", "deputy").out
    run = project.lattice("answer", request, "yes", "--by", "deputy", "--json").line
    shown = project.lattice("show", run["run_id"]).out
    assert all(each in shown for each in ("assigned to finance", "approved by lead", "by deputy"))


async def test_the_builder_and_a_dry_run(office):
    office.configure(PEOPLE + POLICY)
    flow = Workflow("built")
    approval = flow.human("approve", ask="Pay?", assignee="finance", approvals=2, remind="1d")
    flow.edge(approval, flow.tool("pay", "pay", args={"amount": 3}), when=approval.approved)
    flow.output("done")
    async with office.runtime() as rt:
        dry = await rt.run(flow, {}, dry_run=True)
        assert [each["tool"] for each in dry.would_call] == ["pay"]
        computed = office.flow("assignee: $in.manager, among: finance")
        dry = await rt.run(computed, GIVEN | {"manager": "clerk"}, dry_run=True)
        assert (dry.error_code, dry.would_call) == ("unknown_assignee", [])
        assert await rt.inbox(by="lead") == []
        await rt.run(flow, {})
        (request,) = await rt.inbox(by="lead")
        assert (request.assignee, request.approvals) == ("finance", 2)


async def test_a_human_agent_has_an_assignee(office):
    office.configure(f'{PEOPLE}[agents.expert]\nkind = "human"\nassignee = "audit"')
    flow = office.project.workflow("""
    nodes: {ask: {op: AGENT, agent: expert, task: Is this allowed, out: $vars.said}}
    output: $vars.said
    """)
    async with office.runtime() as rt:
        await rt.run(flow, {})
        assert await rt.inbox(by="lead") == []
        (request,) = await rt.inbox(by="auditor")
        assert (await rt.answer(request, "It is", by="auditor")).status == "completed"


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ('finance = { groups = ["finance"] }', "both a person and a group"),
        ("admin = {}", "a shared token"),
        ('" lead" = {}', "cannot be a name"),
        ('lead = { group = "finance" }', "did you mean `groups`"),
    ],
)
def test_a_mistake_under_people_is_named(project, line, said):
    project.write("lattice.toml", f"[people]\n{line}\n")
    assert said in project.lattice("people").err
