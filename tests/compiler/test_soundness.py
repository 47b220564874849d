"""The verifier assumes inferred types, so whatever a run produces must fit them."""

import random

from lattice.compiler import Workflow
from lattice.lir.schema import Validator
from tests.compiler.support import linked, outcome_of, record

WORD = {"type": "string", "minLength": 1, "maxLength": 4, "pattern": "[^ ]$"}
COUNT = {"type": "integer", "minimum": 0, "maximum": 9}
ITEM = record(a=COUNT, b=WORD, optional=["b"])
SCHEMA = record(
    word=WORD,
    kind={"enum": ["red", "green"]},
    count=COUNT,
    price={"type": ["number", "null"], "minimum": 0.5},
    items={"type": "array", "items": ITEM, "minItems": 1, "maxItems": 3},
    tags={"type": "array", "items": WORD, "uniqueItems": True},
    open={"type": "object", "properties": {"a": ITEM}},
    either={"oneOf": [WORD, ITEM, record(a=WORD, c=COUNT)]},
    flag={"type": "boolean"},
    optional=["open"],
)
LEAVES = [
    *(f"$in.{name}" for name in SCHEMA["properties"]),
    *("$in", "$in.items[0]", "$in.items[*].b", "1", "2.5", "'abc'", "null", "[]", "{a: 1}"),
]
FORMS = [
    *(f"(@ {sign} @)" for sign in ("+", "+", "-", "*", "/", "%", "??", "??")),
    *(f"{name}(@)" for name in ("len", "sum", "abs", "min", "round", "lower", "trim", "string")),
    *("max(@, @)", "split(@)", "join(@, @)", "[@, @]", "{a: @, b: @}", "{a: {c: @}}", "@[0]"),
    *("(@.a ?? @)", "[[x, @] for x in @]", "[x for x in @ if exists(x)]"),
    *("(@ if $in.flag else @)", "($in.price * 2 if exists($in.price) else @)"),
]


def an_input(dice):
    def word():
        return dice.choice(["a", "ab", "İİİİ", "a b", "ab c"])

    def item():
        return {"a": dice.randint(0, 9)} | dice.choice([{}, {"b": word()}])

    return {
        "word": word(),
        "kind": dice.choice(["red", "green"]),
        "count": dice.randint(0, 9),
        "price": dice.choice([None, 0.5, 3, 1e20]),
        "items": [item() for _ in range(dice.randint(1, 3))],
        "tags": list(dict.fromkeys(word() for _ in range(dice.randint(0, 3)))),
        "either": dice.choice([word(), item(), {"a": word(), "c": 1}]),
        "flag": dice.random() < 0.5,
    } | dice.choice([{}, {"open": {"b": [1]}}, {"open": {"a": item(), "word": 1}}])


def some_code(dice, leaves, depth):
    if depth == 0 or dice.random() < 0.3:
        return dice.choice(leaves)
    first, *rest = dice.choice(FORMS).split("@")
    return first + "".join(some_code(dice, leaves, depth - 1) + part for part in rest)


def a_workflow(dice):
    def value(*own):
        code = f"{{{{ {some_code(dice, LEAVES + list(own) * 8, 2)} }}}}"
        return code if dice.random() < 0.9 else f"{code}!"

    flow = Workflow("sound", input=SCHEMA)
    match dice.randrange(5):
        case 0:
            flow.pack("result", value())
        case 1:
            limits = {name: dice.choice([None, 1, 2, 6]) for name in ("max_items", "max_chars")}
            limits["max_tokens"] = dice.choice([None, None, 2])
            flow.pack(
                "result", value(), pick=dice.choice([None, ["a"], ["items.b", "word"]]), **limits
            )
        case 2:
            left = flow.pack("left", value(), when=flow.input.flag)
            right = flow.pack("right", value(), when=dice.choice(["$in.count > 4", "not $in.flag"]))
            strategy = dice.choice(["deep", "shallow", "concat", "first"])
            flow.merge("result", [left, right, *dice.choice([[], [value()]])], strategy=strategy)
        case 3:
            on_error = dice.choice(["fail", "skip", "keep"])
            flow.map(
                "result",
                value(),
                lambda *_: value("$tmp.result_item"),
                max_items=3,
                on_error=on_error,
            )
        case 4:
            flow.loop(
                "result",
                lambda *_: {"value": value("$tmp.result_previous.value"), "round": "$ctx.index"},
                start={"value": value()},
                until="$out.round == 2",
                max_rounds=3,
            )
    return flow


def test_outputs_fit_their_inferred_types():
    dice = random.Random(7)
    inputs = [an_input(dice) for _ in range(8)]
    assert not any(map(Validator(SCHEMA).violations, inputs))
    held = 0
    for _ in range(600):
        if program := linked(a_workflow(dice)).program:
            validator = Validator(program.graph.output_schema)
            for ended in (outcome_of(program, given) for given in inputs):
                if ended.ending == "ok":
                    assert not validator.violations(ended.value), program.graph.nodes
                    held += 1
    assert held > 500
