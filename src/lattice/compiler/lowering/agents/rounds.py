"""The tool agent's rounds: choose a tool or none, fill in its arguments, and call it.

An embedded model's call is not made if the model has made up one of its arguments.

A round is given, and gives, this state:

    log       the calls so far and what came of each, a line apiece, as the model reads them
    last      the call just made or refused, which is not tried again at once
    made      the calls that must not be made again
    changes   those of them that may have changed something. A change lets reads be made anew.
    troubles  the calls that failed or were refused. A read is made up for by any later success,
              and a change only by the same call's.
    is_over   no tool was called, so there is no next round
    wanted    the call that there was no round left for, or null
"""

import re
from collections.abc import Iterable

from lattice.compiler.lowering.agents.choosing import CAN_CHANGE, add_choice, with_role
from lattice.compiler.lowering.agents.writer import (
    TASK,
    AgentSpec,
    GraphWriter,
    if_else,
    literal,
    only_if,
    quoted,
)
from lattice.compiler.parsing.schemas import known_keywords
from lattice.contracts.models import MADE_UP_CONFIDENCE
from lattice.interpreter.data_ops import BYTES_PER_TOKEN
from lattice.lir.agents import Design
from lattice.lir.program import Signature
from lattice.lir.python_rules import arguments_type, naming
from lattice.lir.schema import Schema, map_subschemas, types_of, without_null
from lattice.lir.values import Json, compact

_STATE = "$tmp.state"
_CALL = '($tmp.tool.id ?? "") + " " + string($tmp.args ?? null)'
_IS_NEW = f"not ({_CALL} in {_STATE}.made + [{_STATE}.last])"
_CUT = " (cut short)"


def log_bytes(design: Design) -> int:
    return design.max_rounds * (design.max_result_bytes + len(_CUT) + 1)


def add_rounds(writer: GraphWriter, spec: AgentSpec) -> str:
    """Add the LOOP `rounds`, and return the variable that holds its last state.

    It has one round more than `max_rounds`, which calls nothing, and shows if a call was wanted.
    """
    design, tools = spec.design, spec.tools
    body, ids = writer.inner(), node_ids(tools)
    seen: dict[str, Json] = {"input": f"{{{{ {TASK} + {_STATE}.log }}}}", "model": design.model}
    seen["reads"] = spec.task_bytes + log_bytes(design)
    unsure_of = add_choice(body, spec, seen)
    made_up: list[str] = []
    for name, signature in tools.items():
        fill = _add_filling(body, design, name, ids[name], signature, seen)
        body.edge("chosen", fill, case=name)
        body.add(f"call_{ids[name]}", "TOOL_CALL", into="result", tool=name, args="$tmp.args")
        may_call = f"$ctx.index < {design.max_rounds} and {_IS_NEW}"
        if spec.has_weak_model and signature.arguments.get("required"):
            made_up.append(f"($ctx.nodes.{fill}.confidence ?? 1) <= {MADE_UP_CONFIDENCE}")
            may_call += f" and not ({made_up[-1]})"
        body.edge(fill, f"call_{ids[name]}", when=may_call)
    if made_up:
        why = f'"the task does not give all the arguments of " + {_CALL}'
        trouble = f'{{call: "", why: {why}, can_change: true}}'
        unsure_of += " + " + only_if(f"({' or '.join(made_up)})", trouble)
    for name in tools:
        _add_ending(body, design, name, ids[name])
    errors, codes = (
        [_of_call(design, id, fact) for id in ids.values()] for fact in ("error", "code")
    )
    error = body.add("error", "MERGE", join="any", strategy="first", values=errors)
    code = body.add("code", "MERGE", after="error", strategy="first", values=codes)
    outcome = if_else(
        f"exists({error})", f"string({{failed: {error}}})", "string({result: $tmp.result ?? null})"
    )
    line = body.add(
        "line", "PACK", after="error", value=f'{{{{ "\\nCalled " + {_CALL} + ": " + {outcome} }}}}'
    )
    room = design.max_result_bytes // BYTES_PER_TOKEN
    kept = body.add("kept", "PACK", after="line", value=line, max_tokens=room)

    state = _next_state(kept, line, error, code, unsure_of)
    start: dict[str, Json] = {"log": "", "last": "", "made": [], "changes": [], "troubles": []}
    changing = [name for name, each in tools.items() if each.effect != "read"]
    writer.add("changing", "PACK", value=literal(changing))
    return writer.add(
        "rounds",
        "LOOP",
        after="changing",
        start=start | {"is_over": False, "wanted": None},
        until="$out.is_over",
        max_rounds=design.max_rounds + 1,
        body=body.graph({name: f"{{{{ {each} }}}}" for name, each in state.items()}),
        **{"as": "state"},
    )


def _next_state(kept: str, line: str, error: str, code: str, unsure_of: str) -> dict[str, str]:
    was_called, why = f"exists({kept})", f'({error} ?? "")'
    # What a policy refused may be allowed after another call, unless a person has declined it.
    was_made = f'{was_called} and ({code} ?? "") != "policy"'
    changed = f"{was_made} and {CAN_CHANGE}"
    cut = if_else(f'({kept} ?? "") != ({line} ?? "")', quoted(_CUT))
    made = if_else(changed, f"{_STATE}.changes", f"{_STATE}.made")
    stands = f"not {was_called} or exists({error}) or (t.can_change and t.call != {_CALL})"
    trouble = f"{{call: {_CALL}, why: {why}, can_change: {CAN_CHANGE}}}"
    return {
        "log": f'{_STATE}.log + ({kept} ?? "") + {cut}',
        "last": _CALL,
        "made": f"{made} + {only_if(was_made, _CALL)}",
        "changes": f"{_STATE}.changes + {only_if(changed, _CALL)}",
        "troubles": f"[t for t in {_STATE}.troubles if {stands}]"
        f" + {only_if(f'exists({error})', trouble)} + {unsure_of}",
        "is_over": f"not {was_called}",
        "wanted": if_else(f"exists($tmp.args) and not {was_called} and {_IS_NEW}", _CALL, "null"),
    }


def _add_filling(
    body: GraphWriter,
    design: Design,
    name: str,
    id: str,
    signature: Signature,
    seen: dict[str, Json],
) -> str:
    if not signature.arguments.get("properties"):
        body.add(f"fill_{id}", "PACK", into="args", value={})
    else:
        told = with_role(
            f"Fill in the arguments of {name}. {signature.description}".strip(), design
        )
        schema = _to_fill(signature.arguments) | {"type": "object"}
        schema = naming(schema, arguments_type(name)) if signature.has_python_rules else schema
        body.ask(f"fill_{id}", "LLM_EXTRACT", into="args", instruction=told, schema=schema, **seen)
    return f"fill_{id}"


def _add_ending(body: GraphWriter, design: Design, name: str, id: str) -> None:
    """Lead the call to the node `error`, by way of a person if it needs an approval."""
    call, ask, again = f"call_{id}", f"approve_{id}", f"approved_{id}"
    if design.approvals:
        body.add(ask, "HUMAN", ask=f"{{{{ {quoted(f'May the agent call {name}?')} }}}}")
        body.add(again, "TOOL_CALL", into="result", tool=name, args="$tmp.args")
        body.edge(call, ask, outcome="failed", when=f'$ctx.nodes.{call}.code == "needs_approval"')
        body.edge(ask, again, when=f"$tmp.{ask}.approved")
    for source in (call, ask, again) if design.approvals else (call,):
        body.edge(source, "error", outcome=["ok", "failed"])


def _of_call(design: Design, id: str, fact: str) -> str:
    """Return an expression for the `error` or `code` of a tool's last call in this round."""
    first, again = f"$ctx.nodes.call_{id}", f"$ctx.nodes.approved_{id}"
    if not design.approvals:
        return f"{first}.{fact}"
    was_approved = f'{again}.outcome != "skipped"'
    return f"{{{{ {if_else(was_approved, f'{again}.{fact}', f'{first}.{fact}')} }}}}"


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
    """Return the schema that the model fills. It has no defaults, so the tool's own apply."""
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
