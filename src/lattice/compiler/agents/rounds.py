"""The tool agent's rounds: choose a tool or none, fill in its arguments, and call it.

A round is given, and gives, this state:

    log      the calls so far and what came of each, a line apiece, as the model reads them
    made     the calls that must not be made again
    changes  those of them that may have changed something. A change lets reads be made anew.
    trouble  why the last call was refused or failed, or null
    is_over  no tool was called, so there is no next round
    wanted   the call that there was no round left for, or null
"""

import re
from collections.abc import Iterable

from lattice.compiler.agents.sketch import TASK, Brief, Sketch, either, literal, quoted
from lattice.compiler.schemas import known_keywords
from lattice.interpreter.data_ops import BYTES_PER_TOKEN
from lattice.lir.agents import Design
from lattice.lir.program import Signature
from lattice.lir.schema import Schema, map_subschemas, types_of, without_null
from lattice.lir.values import Json, compact

_STATE = "$tmp.state"
_CUT = " (cut short)"
_DESCRIPTION_CHARS = 400
_NEEDS_APPROVAL = quoted("(?s)^policy `[^`]*` forbids it: `[^`]*approved[(]")

_SURE = 0.98
"""An embedded model that is less sure of its first tool is checked by the embedding ranker."""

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


def log_bytes(design: Design) -> int:
    return design.max_rounds * (design.max_result_bytes + len(_CUT) + 1)


def add_rounds(sketch: Sketch, brief: Brief) -> str:
    """Adds the LOOP `rounds`, and returns the variable that holds its last state.

    It has one round more than `max_rounds`, which calls nothing, and shows if a call was wanted.
    """
    design, tools = brief.design, brief.tools
    body, ids = sketch.inner(), node_ids(tools)
    seen = {"input": f"{{{{ {TASK} + {_STATE}.log }}}}", "model": design.model}
    seen["reads"] = brief.task_bytes + log_bytes(design)
    _add_choice(body, brief, seen)
    call = '($tmp.tool.id ?? "") + " " + string($tmp.args ?? null)'
    is_new = f"not ({call} in {_STATE}.made)"
    for name, signature in tools.items():
        fill = _add_filling(body, design, name, ids[name], signature, seen)
        body.edge("chosen", fill, case=name)
        body.add(f"call_{ids[name]}", "TOOL_CALL", into="result", tool=name, args="$tmp.args")
        body.edge(fill, f"call_{ids[name]}", when=f"$ctx.index < {design.max_rounds} and {is_new}")
    errors = [_add_ending(body, design, name, ids[name]) for name in tools]
    error = body.add("error", "MERGE", join="any", strategy="first", values=errors)
    outcome = either(
        f"exists({error})", f"string({{failed: {error}}})", "string({result: $tmp.result ?? null})"
    )
    line = body.add(
        "line", "PACK", after="error", value=f'{{{{ "\\nCalled " + {call} + ": " + {outcome} }}}}'
    )
    room = design.max_result_bytes // BYTES_PER_TOKEN
    kept = body.add("kept", "PACK", after="line", value=line, max_tokens=room)

    was_called = f"exists({kept})"
    changing = [quoted(name) for name, each in tools.items() if each.effect != "read"]
    changed = f'{was_called} and ($tmp.tool.id ?? "") in [{", ".join(changing)}]'
    changed = changed if changing else "false"
    cut = either(f'({kept} ?? "") != ({line} ?? "")', quoted(_CUT))
    state = {
        "log": f'{_STATE}.log + ({kept} ?? "") + {cut}',
        "made": f"{either(changed, f'{_STATE}.changes', f'{_STATE}.made')} + [{call}]",
        "changes": f"{_STATE}.changes + [{call} for once in [1] if {changed}]",
        "trouble": either(was_called, f"{error} ?? null", f"{_STATE}.trouble"),
        "is_over": f"not {was_called}",
        "wanted": either(f"exists($tmp.args) and not {was_called} and {is_new}", call, "null"),
    }
    start = {"log": "", "made": [], "changes": [], "trouble": None, "is_over": False}
    return sketch.add(
        "rounds",
        "LOOP",
        start=start | {"wanted": None},
        until="$out.is_over",
        max_rounds=design.max_rounds + 1,
        body=body.graph({name: f"{{{{ {each} }}}}" for name, each in state.items()}),
        **{"as": "state"},
    )


def _add_choice(body: Sketch, brief: Brief, seen: dict[str, Json]) -> None:
    design, tools, is_embedded = brief.design, brief.tools, brief.is_embedded
    options = [
        {"id": literal(name), "description": literal(_summary(each))}
        for name, each in tools.items()
    ]
    choice = seen | {"from": options, "allow_none": True, "into": "tool"}
    first = (
        "Choose the tool that does what the text asks. "
        "A tool on the same subject that does something else does not fit."
    )
    later = (
        "The text is a request, and then the calls made for it so far. "
        "Choose the tool for a part of the request that is still to be done. If none is, give null."
    )
    body.add("round", "SWITCH", value="$ctx.index")
    body.ask("pick", "LLM_CHOOSE", instruction=_briefed(first, design), shots=_FIRST, **choice)
    body.ask("pick_next", "LLM_CHOOSE", instruction=_briefed(later, design), shots=_NEXT, **choice)
    body.edge("round", "pick", case=0)
    body.edge("round", "pick_next", default=True)
    body.add(
        "chosen", "SWITCH", after=["pick", "pick_next"], join="any", value="$tmp.tool.id ?? null"
    )
    if is_embedded:
        alone = {"from": ["$tmp.picked"], "learned": True}
        body.add("picked", "PACK", value="$tmp.tool")
        body.ask("confirm", "LLM_CHOOSE", instruction=literal(first), **choice | alone)
        body.edge(
            "pick", "picked", when=f"exists($tmp.tool) and $ctx.nodes.pick.confidence < {_SURE}"
        )
        body.edge("picked", "confirm")
        body.edge("confirm", "chosen")


def _add_filling(
    body: Sketch, design: Design, name: str, id: str, signature: Signature, seen: dict[str, Json]
) -> str:
    if not signature.arguments.get("properties"):
        body.add(f"fill_{id}", "PACK", into="args", value={})
    else:
        told = _briefed(f"Fill in the arguments of {name}. {signature.description}".strip(), design)
        schema = _to_fill(signature.arguments) | {"type": "object"}
        body.ask(f"fill_{id}", "LLM_EXTRACT", into="args", instruction=told, schema=schema, **seen)
    return f"fill_{id}"


def _add_ending(body: Sketch, design: Design, name: str, id: str) -> str:
    """Leads the call to the node `error`, and returns an expression for its error, or null."""
    call, ask, again = f"call_{id}", f"approve_{id}", f"approved_{id}"
    error = f"$ctx.nodes.{call}.error"
    if not design.approvals:
        body.edge(call, "error", outcome=["ok", "failed"])
        return error
    needs_it = f"matches({error}, {_NEEDS_APPROVAL})"
    body.add(ask, "HUMAN", ask=f"{{{{ {quoted(f'May the agent call {name}?')} }}}}")
    body.nodes[ask] |= {"timeout": design.timeout} if design.timeout else {}
    body.add(again, "TOOL_CALL", into="result", tool=name, args="$tmp.args")
    body.edge(call, ask, outcome="failed", when=needs_it)
    body.edge(ask, again, when=f"$tmp.{ask}.approved")
    for source in (call, ask, again):
        body.edge(source, "error", outcome=["ok", "failed"])
    was_approved = f'$ctx.nodes.{again}.outcome != "skipped"'
    return f"{{{{ {either(was_approved, f'$ctx.nodes.{again}.error', error)} }}}}"


def _briefed(task: str, design: Design) -> dict[str, Json]:
    return literal(f"{task}\nYour role: {design.instruction}" if design.instruction else task)


def _summary(signature: Signature) -> str:
    """The first paragraph. A tool with no description is known by what it takes."""
    first = " ".join(signature.description.split("\n\n")[0].split())[:_DESCRIPTION_CHARS]
    names = ", ".join(signature.arguments.get("properties", ()))
    return first or (names and f"Takes {names}.")


def node_ids(names: Iterable[str]) -> dict[str, str]:
    ids: dict[str, str] = {}
    taken: set[str] = set()
    for name in names:
        id = re.sub(r"\W", "_", name, flags=re.ASCII)
        while id in taken:
            id += "_"
        taken.add(ids.setdefault(name, id))
    return ids


def _to_fill(arguments: Schema) -> Schema:
    """What the model leaves out stays out, so that the tool's own defaults apply."""
    schema = map_subschemas(known_keywords(arguments), _to_fill)
    if (default := schema.pop("default", None)) is not None:
        about = f"{schema.get('description', '')} Default is {compact(default)}."
        schema["description"] = about.strip()
    if "properties" in schema:
        required = schema.get("required", ())
        schema["properties"] = {
            name: each if name in required or types_of(each) == {"null"} else without_null(each)
            for name, each in schema["properties"].items()
        }
    return schema
