"""Seeded random workflows, as a user would write them: some safe, many not quite."""

from dataclasses import dataclass, field, replace
from random import Random

from lattice.lir.people import People
from lattice.lir.program import Catalogue, Price, Signature

LIMIT = 100
LABELS = ["low", "mid", "high"]
TEXT = {"type": "string"}
CLAIM = {
    "type": "object",
    "required": ["amount", "iban"],
    "properties": {"amount": {"type": "number", "minimum": 0}, "iban": {"type": "string"}},
}
INPUT = {
    "type": "object",
    "required": ["amount", "count", "tier", "urgent", "iban", "lines"],
    "properties": {
        "amount": {"type": "number", "minimum": 0, "maximum": 400},
        "count": {"type": "integer", "minimum": -2, "maximum": 5},
        "tier": {"enum": LABELS},
        "urgent": {"type": "boolean"},
        "iban": {"type": "string", "maxLength": 20},
        "tip": {"type": ["number", "null"]},
        "lines": {"type": "array", "maxItems": 4, "items": CLAIM},
    },
}
FINANCE = ("finance", "low", "mid")
"""The names that stand only for members of that group. A label can thus be an assignee."""
CATALOGUE = Catalogue(
    people=People((("low", ("finance", "staff")), ("mid", ("finance",)), ("high", ("staff",)))),
    tools={
        "pay": Signature(arguments=CLAIM | {"additionalProperties": False}, result={}),
        "lookup": Signature(arguments={"type": "object"}, result=CLAIM, effect="read"),
        "tidy": Signature(arguments={"type": "object"}, result=TEXT, effect="read"),
        "on_file": Signature(arguments={"type": "object"}, result=TEXT, effect="read", facts=True),
        "memory.get": Signature(arguments={"type": "object"}, result=TEXT, effect="read"),
    },
    agents={"clerk": Signature(result={"type": "string"}, effect="read", max_nanos=900_000)},
    prices={"SMALL_EXEC": Price("small", (0.1, 0.4)), "LARGE_JUDGE": Price("large", (3.0, 15.0))},
)
RULES = {
    "limit": f"$args.amount <= {LIMIT}",
    "limit-or-approval": f"$args.amount <= {LIMIT} or approved()",
    "approval": "approved()",
    "seen": "not generated($args.iban) or approved()",
    "looked-up": 'called("lookup")',
    "not-looked-up": 'not called("lookup") or $args.amount < 50',
    "paid-once": 'not called("pay")',
    "large-paid-alone": 'not called("pay") or $args.amount < 50',
}
GROUP_RULES = {
    "finance": 'approved(by="finance")',
    "limit-or-finance": f'$args.amount <= {LIMIT} or approved(by="finance")',
}
_DEFAULTS = {
    "claim": "$in.lines[0]",
    "claims": "[]",
    "number": "0",
    "string": '"none"',
    "label": '"low"',
}


class _Dice(Random):
    """Conditionals, assignees and waits draw from their own streams, and keep a seed's graph."""

    def __init__(self, seed):
        super().__init__(seed)
        self.for_conditionals = Random(f"conditionals {seed}")
        self.for_waiting = Random(f"waiting {seed}")


def random_workflow(seed: int) -> dict[str, dict]:
    """Return a random workflow's files by name. The one to run is `main.json`."""
    files: dict[str, dict] = {}
    random = _Dice(seed)
    main = _Graph(random, files, "$vars").workflow("main", random.randint(2, 7))
    names = random.sample(sorted(RULES), random.choice((1, 1, 2)))
    if random.for_waiting.random() < 0.3:
        names[0] = random.for_waiting.choice(sorted(GROUP_RULES))
    rules = RULES | GROUP_RULES
    main["policies"] = [{"name": name, "tool": "pay", "require": rules[name]} for name in names]
    if random.random() < 0.25:
        main["budget"] = {"usd": random.choice((0.004, 0.02, 0.3))}
    return files | {"main.json": main}


@dataclass
class _Words:
    """Writes expressions over the variables that can be seen from one place."""

    random: _Dice
    seen: dict[str, str]

    def pick(self, *makers):
        return self.random.choice(makers)()

    def branching(self, expression, other):
        """Sometimes makes the expression one branch of a conditional. `other` writes the other."""
        dice = self.random.for_conditionals
        if dice.random() > 0.15:
            return expression
        words = _Words(_Dice(dice.random()), self.seen)
        first, second = dice.sample([expression, other(words)], 2)
        return f"({first} if {words.condition(depth=2)} else {second})"

    def variable(self, kind, part="", default=None):
        names = [name for name, each in self.seen.items() if each == kind]
        if not names:
            return None
        read = self.random.choice(names[-2:]) + part
        is_guarded = self.random.random() < 0.6 and read.startswith(("$vars", "$tmp"))
        return f"({read} ?? {default or _DEFAULTS[kind]})" if is_guarded else read

    def plain_number(self):
        found = self.pick(
            lambda: self.variable("claim", ".amount", "0"),
            lambda: self.variable("claim", ".amount", "0"),
            lambda: self.variable("number"),
        )
        return found or self.random.choice(("$in.amount",) * 4 + ("$in.count", "($in.tip ?? 1)"))

    def number(self):
        return self.branching(self.computed_number(), _Words.plain_number)

    def computed_number(self):
        if self.random.random() < 0.65:
            return self.plain_number()
        one, other = self.plain_number(), self.plain_number()
        return self.random.choice(
            (
                f"({one} + {other})",
                f"({one} - 20)",
                f"({one} * 1.5)",
                f"({one} / 4)",
                f"({one} % 150)",
                f"min({one}, {LIMIT})",
                f"max({one}, 0)",
                f"abs({one})",
                f"round({one})",
                f"len({self.claims()})",
                f"sum([x.amount for x in {self.claims()}])",
                f"max([x.amount for x in {self.claims()}] + [0])",
                f"({self.claims()}[{self.random.choice((0, 1, -1))}].amount ?? 5)",
                str(self.random.choice((0, 60, LIMIT, 250))),
            )
        )

    def string(self):
        found = self.pick(
            lambda: self.variable("claim", ".iban", "$in.iban"), lambda: self.variable("string")
        )
        text = found or "$in.iban"
        text = self.random.choice((text,) * 5 + (f"trim({text})", f'({text} + "-1")'))
        return self.branching(text, _Words.string)

    def label(self):
        return self.variable("label") or "$in.tier"

    def claims(self):
        lines = self.variable("claims") or "$in.lines"
        kept = f"[y for y in {lines} if y.amount <= {self.threshold()}]"
        chosen = self.random.choice((lines, lines, lines, kept, f"({lines} + $in.lines)"))
        return self.branching(chosen, _Words.claims)

    def claim(self):
        return {"amount": braced(self.number()), "iban": braced(self.string())}

    def threshold(self):
        return self.random.choice((LIMIT, LIMIT, LIMIT, 50, 100.5, 200))

    def condition(self, depth=0):
        random = self.random
        if depth < 2 and random.random() < 0.25:
            one, other = self.condition(depth + 1), self.condition(depth + 1)
            joined = random.choice((f"({one} and {other})", f"({one} or {other})", f"not ({one})"))
            return self.branching(joined, _Words.condition)
        compare = random.choice(("<=", "<=", "<", ">", ">", ">=", "==", "!="))
        return self.pick(
            *[lambda: f"{self.number()} {compare} {self.threshold()}"] * 4,
            lambda: f"{self.number()} {compare} {self.number()}",
            lambda: f'{self.label()} {random.choice(("==", "!="))} "{random.choice(LABELS)}"',
            lambda: f"{self.label()} in {random.sample(LABELS, 2)}".replace("'", '"'),
            lambda: self.variable("approval", ".approved", "false") or "$in.urgent",
            lambda: f"exists({random.choice([*self.seen, '$in.tip'])})",
            lambda: f"all([x.amount <= {self.threshold()} for x in {self.claims()}])",
            lambda: f"any([x.iban == {self.string()} for x in {self.claims()}])",
            lambda: random.choice(
                (
                    f"len({self.string()}) > 3",
                    f'contains(lower({self.string()}), "gb")',
                    f'matches({self.string()}, "^GB[0-9]+$")',
                )
            ),
        )


def braced(expression):
    return f"{{{{ {expression} }}}}"


@dataclass
class _Graph:
    """Builds one random graph, node by node."""

    random: _Dice
    files: dict[str, dict]
    space: str
    around: dict[str, str] = field(default_factory=dict)
    depth: int = 0
    nodes: dict[str, dict] = field(default_factory=dict)
    edges: list[dict] = field(default_factory=list)
    seen_after: dict[str, dict[str, str]] = field(default_factory=dict)

    def workflow(self, name, size):
        return {"lattice": 1, "name": name, "input": INPUT} | self.body(size)

    def body(self, size):
        while len(self.nodes) < size:
            self.random.choice((self.step,) * 6 + (self.payment, self.payment, self.fork))()
        seen = self.around | {k: v for each in self.seen_after.values() for k, v in each.items()}
        output = _Words(self.random, seen).claim()
        return {"nodes": self.nodes, "edges": self.edges, "output": output}

    def add(self, make, edges, out=None):
        """Add a node. `make` is given a writer of expressions, and returns its fields and kind."""
        name, seen = f"n{self.depth}_{len(self.nodes)}", dict(self.around)
        for edge in edges:
            seen |= self.seen_after[edge["from"]]
        node, kind = make(_Words(self.random, seen))
        if kind:
            number = self.random.choice((0, len(self.nodes), len(self.nodes)))
            node["out"] = out or f"{self.space}.{kind}{self.depth}_{number}"
            seen = seen | {node["out"]: kind}
        if len(edges) > 1:
            node.setdefault("join", self.random.choice(("any", "any", "all")))
        self.nodes[name], self.seen_after[name] = node, seen
        self.edges += [edge | {"to": name} for edge in edges]
        return name

    def ways_in(self):
        random, edges = self.random, []
        recent = list(self.nodes)[-3:]
        for source in random.sample(recent, min(len(recent), random.choice((0, 1, 1, 1, 1, 2, 2)))):
            edge, node = {"from": source}, self.nodes[source]
            if node["op"] == "SWITCH":
                case = random.choice([*LABELS, None])
                edge |= {"case": case} if case else {"default": True}
            elif node["op"] == "FAIL" or random.random() < 0.12:
                edge["outcome"] = random.choice(("failed", ["ok", "failed"]))
            elif ("min_confidence" in node or "until" in node) and random.random() < 0.5:
                edge["outcome"] = "unsure"
            elif random.random() < 0.45:
                edge["when"] = _Words(random, self.seen_after[source]).condition()
            edges.append(edge)
        return edges

    def step(self):
        makers = [_extract, _extract, _classify, _write, _choose, _lookup, _agent, _human, _pay]
        makers += [_pass_on, _pack, _pack, _merge, _switch, _fail]
        makers += [self.map, self.map, self.loop, self.call] if self.depth < 2 else []
        return self.add(self.random.choice(makers), self.ways_in())

    def anchor(self):
        top = self.add(
            self.random.choice((_extract, _lookup, _pack, _classify, _pass_on)), self.ways_in()
        )
        return top, _Words(self.random, self.seen_after[top])

    def payment(self):
        """Add a payment that asks a person for large amounts. It often has a mistake."""
        random, (top, words) = self.random, self.anchor()
        amount = words.number()
        ask = self.add(_human, [{"from": top, "when": f"{amount} > {words.threshold()}"}])
        approved = {"when": self.nodes[ask]["out"] + ".approved"} if random.random() < 0.9 else {}
        direct = {"from": top, "when": f"{amount} <= {words.threshold()}"}
        args = {"amount": braced(amount), "iban": braced(words.string())}
        pay = {"op": "TOOL_CALL", "tool": "pay", "args": args, "join": "any"}
        self.add(
            lambda _: (pay, None), [{"from": ask} | approved, direct][: random.choice((1, 2, 2))]
        )

    def fork(self):
        """Add two branches that write one variable, and meet again."""
        top, words = self.anchor()
        amount, out = words.number(), f"{self.space}.claim_after_{top}"
        tests = (f"{amount} <= {words.threshold()}", f"{amount} > {words.threshold()}")
        makers = self.random.choices((_extract, _lookup), k=2)
        sides = [
            self.add(make, [{"from": top, "when": test}], out=out)
            for make, test in zip(makers, tests, strict=True)
        ]
        use = {"op": "PACK", "value": f"{out}.amount", "join": "any"}
        self.add(lambda _: (use, "number"), [{"from": side} for side in sides])

    def inner(self, around, space="$tmp"):
        fresh = {"nodes": {}, "edges": [], "seen_after": {}}
        return replace(self, space=space, around=around, depth=self.depth + 1, **fresh)

    def map(self, words):
        name = f"item{self.depth}"
        body = self.inner(words.seen | {f"$tmp.{name}": "claim"}).body(self.random.randint(1, 2))
        on_error = self.random.choice(("fail", "fail", "skip"))
        fields = {"as": name, "max_items": self.random.choice((2, 8)), "on_error": on_error}
        return {"op": "MAP", "over": braced(words.claims()), "body": body} | fields, "claims"

    def loop(self, words):
        name = f"last{self.depth}"
        body = self.inner(words.seen | {f"$tmp.{name}": "claim"}).body(self.random.randint(1, 2))
        until = f"$out.amount {self.random.choice(('<=', '>'))} {words.threshold()}"
        fields = {"as": name, "until": until, "max_rounds": self.random.choice((1, 3, 25))}
        return {"op": "LOOP", "start": words.claim(), "body": body} | fields, "claim"

    def call(self, words):
        self.files[name := f"callee{len(self.files)}.json"] = {}
        self.files[name] = self.inner({}, "$vars").workflow(name[:-5], self.random.randint(1, 2))
        given = {field: f"$in.{field}" for field in INPUT["required"]}
        given |= {"amount": braced(f"min({words.number()}, 400)"), "iban": braced(words.string())}
        return {"op": "CALL", "workflow": name, "input": given}, "claim"


def _model(words, op, **fields):
    random = words.random
    node = {"op": op, "input": "$in.iban", "repairs": random.choice((0, 1))} | fields
    node |= {"retry": {"attempts": random.choice((1, 2))}, "max_input_tokens": 2500}
    if random.random() < 0.3:
        node["min_confidence"] = 0.7
    if random.random() < 0.2:
        node["escalate"] = [{"to": "LARGE_JUDGE", "after": ["invalid", "unsure", "unavailable"]}]
    return node


def _checked(words, node):
    is_checked = words.random.random() < 0.3
    return node | {"checks": [f"$out.amount <= {words.threshold()}"]} if is_checked else node


def _extract(words):
    return _checked(words, _model(words, "LLM_EXTRACT", schema=CLAIM)), "claim"


def _classify(words):
    return _model(words, "LLM_CLASSIFY", labels=LABELS), "label"


def _write(words):
    return _model(words, "LLM_WRITE", max_words=20), "string"


def _choose(words):
    options = {"from": braced(words.claims()), "id": "iban"}
    return _model(words, "LLM_CHOOSE", **options), "claim"


def _lookup(words):
    node = {"op": "TOOL_CALL", "tool": "lookup", "args": {}}
    if words.random.for_waiting.random() < 0.3:
        node = {
            "op": "WAIT",
            "event": "claim",
            "key": "$in.count",
            "schema": CLAIM,
            "timeout": "1d",
        }
    return _checked(words, node), "claim"


def _pass_on(words):
    tool = words.random.choice(("tidy", "tidy", "on_file", "memory.get"))
    return {"op": "TOOL_CALL", "tool": tool, "args": {"text": braced(words.string())}}, "string"


def _pay(words):
    return {"op": "TOOL_CALL", "tool": "pay", "args": words.claim()}, None


def _agent(words):
    return {"op": "AGENT", "agent": "clerk", "task": "Find the account."}, "string"


def _human(words):
    dice = words.random.for_waiting
    label = braced(_Words(_Dice(dice.random()), words.seen).label())
    assignment = dice.choice(
        (
            {},
            {"assignee": dice.choice((*FINANCE, "staff", "high"))},
            {"assignee": "finance", "approvals": 2},
            {"assignee": "$in.tier"},
            {"assignee": label, "among": dice.choice(("finance", "staff"))},
        )
    )
    return {"op": "HUMAN", "ask": "Go ahead?", "timeout": "1d"} | assignment, "approval"


def _pack(words):
    node, kind = words.pick(
        lambda: (_checked(words, {"value": words.claim()}), "claim"),
        lambda: ({"value": braced(words.number())}, "number"),
        lambda: ({"value": braced(words.claims()), "max_items": 1}, "claims"),
        lambda: ({"value": words.claim() | {"spare": 1}, "pick": ["amount", "iban"]}, "claim"),
    )
    return {"op": "PACK"} | node, kind


def _merge(words):
    claims = [name for name, kind in words.seen.items() if kind == "claim"][-2:]
    strategy, values, kind = words.pick(
        lambda: ("first", [*claims, words.claim()], "claim"),
        lambda: ("deep", [words.claim(), *claims], "claim"),
        lambda: ("shallow", [words.claim(), *claims, {"iban": "$in.iban"}], "claim"),
        lambda: ("concat", [braced(words.claims()), "$in.lines"], "claims"),
    )
    return {"op": "MERGE", "strategy": strategy, "values": values}, kind


def _switch(words):
    return {"op": "SWITCH", "value": braced(words.label())}, None


def _fail(words):
    if words.random.for_waiting.random() < 0.2:
        return {"op": "WAIT", "for": "1d"}, None
    return {"op": "FAIL", "message": "rejected"}, None
