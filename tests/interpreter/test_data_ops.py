import pytest

ORDER = {"id": "A-1", "note": "abcdefgh", "lines": [{"sku": "x", "n": 1}, {"sku": "y", "n": 2}]}


@pytest.mark.parametrize(
    ("fields", "packed"),
    [
        ("pick: [id]", {"id": "A-1"}),
        ("pick: [id, 'lines[*].n']", {"id": "A-1", "lines": [{"n": 1}, {"n": 2}]}),
        (
            "pick: [note, lines], max_items: 1, max_chars: 3",
            {"note": "abc", "lines": ORDER["lines"][:1]},
        ),
        ("pick: [lines], max_tokens: 9", {"lines": ORDER["lines"][:1]}),
        ("pick: [note], max_tokens: 4", {"note": "abcd"}),
        ("max_tokens: 1000", ORDER),
    ],
)
async def test_pack_projects_and_trims(run, fields, packed):
    nodes = f"nodes: {{p: {{op: PACK, value: $in, {fields}, out: $vars.p}}}}"
    assert (await run(f"{nodes}\noutput: $vars.p", ORDER)).output == packed


@pytest.mark.parametrize(
    ("strategy", "a", "b", "merged"),
    [
        (
            "deep",
            {"x": {"p": 1}, "k": [1]},
            {"x": {"q": 2}, "k": [2]},
            {"x": {"p": 1, "q": 2}, "k": [2]},
        ),
        ("shallow", {"x": {"p": 1}, "y": 0}, {"x": {"q": 2}}, {"x": {"q": 2}, "y": 0}),
        ("concat", [1], [2, 3], [1, 2, 3]),
        ("concat", "ab", "c", "abc"),
        ("first", None, 0, 0),
        ("first", False, True, False),
    ],
)
async def test_merge_combines_the_values_that_are_set(run, strategy, a, b, merged):
    text = f"""
    nodes:
      m: {{op: MERGE, strategy: {strategy}, values: [$in.absent, $in.a, $in.b], out: $vars.m}}
    output: $vars.m
    """
    assert (await run(text, {"a": a, "b": b})).output == merged


async def test_numbers_are_the_decimals_they_are_written_as(run):
    text = """
    nodes:
      total: {op: PACK, value: $in.a + $in.b, checks: [$out == 0.3], out: $vars.total}
    output: "{{ $vars.total }} due"
    """
    assert (await run(text, {"a": 0.1, "b": 0.2})).output == "0.3 due"


async def test_dividing_by_zero_fails_the_node(run):
    text = "nodes: {share: {op: PACK, value: $in.a / $in.b, out: $vars.x}}\noutput: $vars.x"
    failed = await run(text, {"a": 1, "b": 0})
    assert (failed.status, failed.error_step) == ("failed", "share")
    assert "`$in.a / $in.b`: division by zero" in failed.error


async def test_a_value_that_fails_its_checks_is_never_written(run):
    text = """
    nodes:
      n: {op: PACK, value: $in.n, checks: [$out > 0], out: $vars.n}
      note: {op: PACK, value: $ctx.nodes.n.candidate, out: $vars.rejected}
    edges: [{from: n, to: note, outcome: failed}]
    output: {n: $vars.n ?? null, rejected: $vars.rejected ?? null}
    """
    assert (await run(text, {"n": -1})).output == {"n": None, "rejected": -1}


async def test_text_from_the_input_is_never_evaluated(run):
    text = 'nodes: {p: {op: PACK, value: "Re: {{ $in.s }}", out: $vars.p}}\noutput: $vars.p'
    assert (await run(text, {"s": "{{ $ctx.run_id }}"})).output == "Re: {{ $ctx.run_id }}"
