import asyncio

import pytest

from lattice import tool

BRANCHES = """
input: {type: object, required: [size], properties: {size: {enum: [s, m, l, xl]}}}
nodes:
  pick: {op: SWITCH, value: $in.size}
  small: {op: PACK, value: letter, out: $vars.box}
  large: {op: PACK, value: parcel, out: $vars.box}
  refuse: {op: FAIL, message: "{{ $in.size }} is too large"}
  label: {op: PACK, join: any, value: "send a {{ $vars.box }}", out: $vars.label}
edges:
  - {from: pick, to: small, case: s}
  - {from: pick, to: large, case: [m, l]}
  - {from: pick, to: refuse, default: true}
  - {from: small, to: label}
  - {from: large, to: label}
output: [$vars.label, $ctx.nodes.small.outcome]
"""

MAP = """
input: {type: object, required: [xs], properties: {xs: {type: array, items: {type: integer}}}}
nodes:
  each:
    op: MAP
    over: $in.xs
    as: x
    max_items: 4
    on_error: %s
    body:
      nodes: {d: {op: PACK, value: "{{ 12 / $tmp.x }}", out: $tmp.d}}
      output: [$ctx.index, $tmp.d]
    out: $vars.all
output: $vars.all
"""

LOOP = """
input: {type: object, required: [goal], properties: {goal: {type: integer}}}
nodes:
  grow:
    op: LOOP
    start: 1
    as: n
    until: $out >= $in.goal
    max_rounds: 4
    body:
      nodes: {double: {op: PACK, value: $tmp.n * 2, out: $tmp.next}}
      output: $tmp.next
    out: $vars.n
output: $vars.n
"""


@pytest.mark.parametrize(
    ("size", "output"), [("s", ["send a letter", "ok"]), ("l", ["send a parcel", "skipped"])]
)
async def test_a_switch_takes_one_branch_and_a_join_meets_it(run, size, output):
    assert (await run(BRANCHES, {"size": size})).output == output


async def test_fail_rejects_the_input(run):
    failed = await run(BRANCHES, {"size": "xl"})
    assert failed.error == "rejected at `refuse`: xl is too large"


async def test_an_input_that_breaks_its_schema_fails_before_any_step(run):
    failed = await run(BRANCHES, {})
    assert (failed.error_code, failed.error_step) == ("invalid_input", None)
    assert "size: is required" in failed.error


async def test_an_inputs_defaults_are_filled_in(run):
    text = """
    input: {type: object, properties: {lang: {type: string, default: en}}}
    nodes: {p: {op: PACK, value: $in.lang, out: $vars.p}}
    output: $vars.p
    """
    assert (await run(text, {})).output == "en"


@pytest.mark.parametrize(("b", "ran"), [(True, "ok"), (False, "skipped")])
async def test_a_plain_join_needs_every_edge(run, b, ran):
    text = """
    input: {type: object, required: [b], properties: {b: {type: boolean}}}
    nodes:
      a: {op: PACK, value: 1}
      b: {op: PACK, value: 2}
      both: {op: PACK, value: 3}
      later: {op: PACK, value: 4, after: [both]}
    edges: [{from: a, to: both}, {from: b, to: both, when: $in.b}]
    output: $ctx.nodes.later.outcome
    """
    assert (await run(text, {"b": b})).output == ran


@pytest.mark.parametrize(
    ("on_error", "output"), [("skip", [[0, 4], [2, 3]]), ("keep", [[0, 4], None, [2, 3]])]
)
async def test_a_map_can_outlive_a_failed_item(run, on_error, output):
    assert (await run(MAP % on_error, {"xs": [3, 0, 4]})).output == output


async def test_a_failed_item_is_named(run):
    assert (await run(MAP % "fail", {"xs": [3, 0, 4]})).error_step == "each[1]/d"


async def test_a_map_drops_no_item(run):
    assert (await run(MAP % "fail", {"xs": []})).output == []
    assert (await run(MAP % "fail", {"xs": [1] * 5})).error_code == "too_many_items"


async def test_a_loop_ends_when_its_condition_holds(run):
    assert (await run(LOOP, {"goal": 0})).output == 2
    assert (await run(LOOP, {"goal": 16})).output == 16


async def test_a_loop_that_runs_out_is_unsure(run):
    unsure = await run(LOOP, {"goal": 17})
    assert (unsure.status, unsure.is_unsure, unsure.candidate) == ("failed", True, 16)


async def test_a_call_runs_another_workflow_in_its_own_scope(run, project):
    project.workflow(BRANCHES, name="boxes")
    text = """
    nodes:
      box: {op: PACK, value: mine, out: $vars.box}
      inner: {op: CALL, workflow: boxes.yaml, input: {size: $in.size}, out: $vars.inner}
      why: {op: PACK, value: $ctx.nodes.inner.error, out: $vars.why}
    edges: [{from: box, to: inner}, {from: inner, to: why, outcome: failed}]
    output: [$vars.box, $vars.inner ?? $vars.why ?? null]
    """
    assert (await run(text, {"size": "s"})).output == ["mine", ["send a letter", "ok"]]
    assert (await run(text, {"size": "xl"})).output == ["mine", "xl is too large"]
    assert "does not fit `boxes" in (await run(text, {"size": 5})).output[1]


@pytest.mark.parametrize(("limit", "most"), [("", 4), ("concurrency: 2", 2)])
async def test_independent_nodes_run_together_up_to_the_limit(run, limit, most):
    working, counts = set(), []

    @tool(effect="read")
    async def work(n: int) -> None:
        working.add(n)
        await asyncio.sleep(0.01)
        counts.append(len(working))
        working.remove(n)

    nodes = ", ".join(f"n{n}: {{op: TOOL_CALL, tool: work, args: {{n: {n}}}}}" for n in range(4))
    await run(f"{limit}\nnodes: {{{nodes}}}\noutput: null", tools=[work])
    assert (len(counts), max(counts)) == (4, most)


async def test_long_chains_and_wide_maps_need_no_deep_stack(run):
    chain = "".join(f"  n{n}: {{op: PACK, value: 1, after: [n{n - 1}]}}\n" for n in range(1, 1100))
    text = f"nodes:\n  n0: {{op: PACK, value: 1}}\n{chain}output: $ctx.nodes.n1099.outcome"
    assert (await run(text)).output == "ok"
    wide = (MAP % "fail").replace("max_items: 4", "max_items: 2000")
    assert (await run(wide, {"xs": [12] * 2000})).output[-1] == [1999, 1]
