"""Writes the nodes that choose a round's tool. An embedded model's changes are checked again."""

from lattice.compiler.lowering.agents.writer import TASK, AgentSpec, GraphWriter, literal, only_if
from lattice.lir.agents import Design
from lattice.lir.program import Signature
from lattice.lir.values import Json

CAN_CHANGE = '($tmp.tool.id ?? "") in $vars.changing'

_DESCRIPTION_CHARS = 400
_DESCRIPTION_BYTES = 4 * _DESCRIPTION_CHARS
_SURE_OF_CHANGE = 0.65
_SURE = 0.98
"""A first call that changes something, chosen less surely, is checked by the embedding ranker."""

_FIRST = tuple(
    (f"Options:\n- {name}: {about}\nText: {text}", name if fits else None)
    for name, about, text, fits in (
        ("book_room", "Reserve a meeting room.", "How many holidays do I have left?", False),
        ("track", "Find a parcel.", "Where is my package 81X?", True),
        ("wall_area", "Calculate the area of a wall.", "Calculate a tank's volume.", False),
        ("staff.lookup", "Get an employee's record.", "Which office does Mina Park work in?", True),
        ("wine_price", "Get the price of a wine.", "Which grapes go into Rioja wine?", False),
        ("vat.total", "Add tax to a net price.", "What does 40 come to with 20% VAT?", True),
    )
)
_ROOMS = "- find_room: Find a free meeting room.\n- book_room: Reserve a meeting room."
_STOCK = "- stock: Count a product in stock.\n- price: Get a product's price."
_FOUND = 'Called find_room {"day":"Monday"}: {"result":"Cedar"}'
_COUNTED = 'Called stock {"product":"lamp"}: {"result":12}'
_NEXT = (
    (f"Options:\n{_STOCK}\nText: How many lamps do we have?\n{_COUNTED}", None),
    (f"Options:\n{_ROOMS}\nText: Find a room for Monday and reserve it.\n{_FOUND}", "book_room"),
    (f"Options:\n{_ROOMS}\nText: Which room is free on Monday?\n{_FOUND}", None),
    (f"Options:\n{_STOCK}\nText: Count our lamps and our desks.\n{_COUNTED}", "stock"),
    (
        f"Options:\n{_STOCK}\nText: Give the stock and the price of lamps.\n{_COUNTED}\n"
        'Called price {"product":"lamp"}: {"result":40}',
        None,
    ),
)
_BOOK, _CANCEL = "book_room: Reserve a meeting room.", "cancel: End a subscription."
_ASKED_FOR = tuple(
    (f"Request: {request}\nAction: {action}", said)
    for request, action, said in (
        ("Which room is free on Monday?", _BOOK, "no"),
        ("Find a room for Monday and reserve it.", _BOOK, "yes"),
        ("Check Ana's plan, and stop it if it is unused.", _CANCEL, "yes"),
        ("Look up Ana's subscription.", _CANCEL, "no"),
        ("When is bill 12 due?", "pay: Pay a bill.", "no"),
        ("Count the lamps and tell Leo by email.", "send_mail: Send an email.", "yes"),
    )
)


def add_choice(body: GraphWriter, spec: AgentSpec, seen: dict[str, Json]) -> str:
    """Add the nodes up to the SWITCH `chosen`, and return an expression for new `troubles`."""
    design, tools = spec.design, spec.tools
    options = [
        {"id": literal(name), "description": literal(_summary(each))}
        for name, each in tools.items()
    ]
    choice: dict[str, Json] = seen | {"from": options, "allow_none": True, "into": "tool"}
    opening: dict[str, Json] = choice | {"reads": spec.task_bytes}  # The log is still empty.
    first = (
        "Choose the tool that does what the text asks. "
        "A tool on the same subject that does something else does not fit."
    )
    later = (
        "The text is a request, and then the calls made for it so far. "
        "Choose the tool for a part of the request that is still to be done. If none is, give null."
    )
    body.add("round", "SWITCH", value="$ctx.index")
    body.ask("pick", "LLM_CHOOSE", instruction=with_role(first, design), shots=_FIRST, **opening)
    body.ask("pick_next", "LLM_CHOOSE", instruction=with_role(later, design), shots=_NEXT, **choice)
    body.edge("round", "pick", case=0)
    body.edge("round", "pick_next", default=True)
    body.add("chosen", "SWITCH", join="any", value="$tmp.tool.id ?? null")
    body.edge("pick", "chosen")
    body.edge("pick_next", "chosen")
    # A needless read does little harm, while a missed one leaves the model to invent its answer.
    if not spec.has_weak_model or all(each.effect == "read" for each in tools.values()):
        return "[]"
    is_unsure = f"exists($tmp.tool) and {CAN_CHANGE} and $ctx.nodes.pick.confidence < {_SURE}"
    body.add("picked", "PACK", value="$tmp.tool")
    body.edge("pick", "picked", when=is_unsure)
    alone: dict[str, Json] = {"from": ["$tmp.picked"], "learned": True, "after": "picked"}
    body.ask("confirm", "LLM_CHOOSE", instruction=literal(first), **opening | alone)
    body.edge("confirm", "chosen")
    return _add_intent_check(body, spec)


def _add_intent_check(body: GraphWriter, spec: AgentSpec) -> str:
    """Add a node that asks whether the task calls for this change.

    Shown a result, a small model acts on it unasked: it refunds the order that it looked up. So the
    question is put with no result in sight.
    """
    said = body.ask(
        "asked_for",
        "LLM_CLASSIFY",
        reads=spec.task_bytes + max(len(name.encode()) for name in spec.tools) + _DESCRIPTION_BYTES,
        model=spec.design.model,
        shots=_ASKED_FOR,
        instruction="Does the request tell us to take this action?",
        input=f'Request: {{{{ {TASK} }}}}\nAction: {{{{ $tmp.tool.id ?? "" }}}}: '
        '{{ $tmp.tool.description ?? "" }}',
        labels=["yes", "no"],
    )
    body.edge("pick_next", "asked_for", when=CAN_CHANGE)
    is_weak = f"($ctx.nodes.asked_for.confidence ?? 1) < {_SURE_OF_CHANGE}"
    body.add("held_back", "PACK", into="tool", value=None)
    body.edge("asked_for", "held_back", when=f'{said} == "no" or {is_weak}')
    body.edge("asked_for", "chosen")
    body.edge("held_back", "chosen")
    why = '"it could not tell if the task asks for " + string($ctx.nodes.pick_next.candidate.id)'
    trouble = f'{{call: "", why: {why}, can_change: true}}'
    return only_if(f'({said} ?? "no") == "yes" and {is_weak}', trouble)


def with_role(task: str, design: Design) -> dict[str, Json]:
    return literal(f"{task}\nYour role: {design.instruction}" if design.instruction else task)


def _summary(signature: Signature) -> str:
    """Return the first paragraph of a tool's description, or else a list of its arguments."""
    first = " ".join(signature.description.split("\n\n")[0].split())[:_DESCRIPTION_CHARS]
    names = ", ".join(signature.arguments.get("properties", ()))
    return first or (names and f"Takes {names}.")
