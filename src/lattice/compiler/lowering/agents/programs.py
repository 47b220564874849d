"""A whole program for each kind of agent, and for a choice among several."""

from collections.abc import Sequence

from lattice.compiler.lowering.agents import critic, rounds
from lattice.compiler.lowering.agents.critic import Work
from lattice.compiler.lowering.agents.sketch import TASK, Brief, Sketch, either, literal, quoted
from lattice.compiler.typechecking import types
from lattice.lir import bounds
from lattice.lir.agents import TEXT, Design, Review
from lattice.lir.nodes import WHY_UNSURE
from lattice.lir.values import Json

_WORD_BYTES = 24
_FROM_RESULTS = (
    "The text is a request, and then the tool calls that were made for it. Reply to the request "
    "in a short sentence or two, from their results alone. If a call failed, say so."
)
_UNFOUNDED = "it called none of its tools, so nothing supports its answer"


def program_of(sketch: Sketch, brief: Brief) -> dict[str, Json]:
    match brief.design:
        case Design(kind="critic", review=Review() as review):
            return critic.critic_program(sketch, review, _handed_in(brief))
        case Design(kind="python", review=Review() as review):
            return _scored(sketch, brief, review)
        case Design(kind="human"):
            return _human(sketch, brief.design)
    return _tool_agent(sketch, brief)


def routed_program(sketch: Sketch, names: Sequence[str]) -> dict[str, Json]:
    """The router's choice is `$in.agent`. The branches are exclusive, so the dearest one counts."""
    sketch.add("route", "SWITCH", value="$in.agent")
    for name, id in rounds.node_ids(names).items():
        fact = f"$ctx.nodes.ask_{id}"
        sketch.add(f"ask_{id}", "AGENT", agent=name, task="$in.task")
        ended = {"output": "candidate", "score": "confidence", WHY_UNSURE: "error"}
        value = {field: f"{fact}.{each}" for field, each in ended.items()}
        sketch.add(f"from_{id}", "PACK", into="ended", value=value)
        sketch.edge("route", f"ask_{id}", case=name)
        sketch.edge(f"ask_{id}", f"from_{id}", outcome=["ok", "unsure"])
    return sketch.graph({field: f"$vars.ended.{field} ?? null" for field in ended})


def _tool_agent(sketch: Sketch, brief: Brief) -> dict[str, Json]:
    design, size = brief.design, brief.task_bytes
    log, reasons, entry = '""', [], {}
    if brief.tools:
        state = rounds.add_rounds(sketch, brief)
        log, size, entry = f"{state}.log", size + rounds.log_bytes(design), {"after": "rounds"}
        spent = f'"it still wanted to call " + ({state}.wanted ?? "")'
        limit = f'" when its `max_rounds` ({design.max_rounds}) ran out"'
        failed = f'"its work is not done: " + join({state}.troubles[*].why, "; ")'
        reasons = [
            either(f"len({state}.troubles) > 0", failed, "null"),
            either(f"exists({state}.wanted)", f"{spent} + {limit}", "null"),
        ]
        if brief.is_embedded:
            reasons.append(either(f'{log} == ""', quoted(_UNFOUNDED), "null"))
    if design.review is None:
        output, score = _write(sketch, "answer", brief, f"{TASK} + {log}", size, entry), None
    else:
        last = _add_drafts(sketch, brief, design.review, log, size, entry)
        output, score = f"{last}.answer", f"{last}.verdict.score"
        reasons.append(critic.why_unsure(design.review, f"{last}.verdict"))
    reason = f"{{{{ {' ?? '.join(reasons)} }}}}" if reasons else None
    return sketch.graph({"output": output, "score": score, WHY_UNSURE: reason})


def _write(
    sketch: Sketch, id: str, brief: Brief, text: str, size: int, entry: dict[str, Json]
) -> str:
    design = brief.design
    is_text = design.result == TEXT
    is_form = brief.tools and types.kinds(types.of_schema(design.result)) == {"object"}
    told = [design.instruction, _FROM_RESULTS if brief.tools and is_text else ""]
    return sketch.ask(
        id,
        "LLM_EXTRACT" if is_form else "LLM_WRITE",
        reads=size,
        into="answer",
        model=design.model,
        instruction=literal("\n".join(filter(None, told)) or "Do what the text asks."),
        input=f"{{{{ {text} }}}}",
        **({"max_words": design.max_words} if is_text else {"schema": design.result}),
        **entry,
    )


def _add_drafts(
    sketch: Sketch, brief: Brief, review: Review, log: str, size: int, entry: dict[str, Json]
) -> str:
    """A revision rewrites the answer from the same results: no tool is called for it."""
    body, is_text = sketch.inner(), brief.design.result == TEXT
    drafted = brief.design.max_words * _WORD_BYTES if is_text else bounds.OPEN_REPLY_TOKENS * 4
    _write(body, "answer", brief, f"{TASK} + {log}", size, {})
    writers = ["answer"]
    if review.max_revisions:
        body.add("draft", "PACK", value="$ctx.index")
        body.add("earlier", "PACK", value="$tmp.last")
        body.edge("draft", "answer", when="not exists($tmp.last)")
        body.edge("draft", "earlier", when="exists($tmp.last)")
        advice = critic.suggest(body, review, "$tmp.last.verdict", size + drafted)
        body.edge("earlier", "suggest")
        text = (
            f'{TASK} + {log} + "\\nA first reply was rejected: " + string($tmp.last.answer)'
            f' + "\\nAdvice: " + {advice}'
        )
        more = drafted + critic.SUGGESTION_WORDS * _WORD_BYTES
        _write(body, "revise", brief, text, size + more, {"after": "suggest"})
        writers.append("revise")
    answer = body.add(
        "latest", "MERGE", after=writers, join="any", strategy="first", values=["$tmp.answer"]
    )
    work = Work(TASK, log, f"string({answer})", size + drafted)
    verdict = critic.grade(body, review, work, after="latest")
    return sketch.add(
        "drafts",
        "LOOP",
        until=f"$out.verdict.score >= {review.min_score:f} or $ctx.index >= {review.max_revisions}",
        max_rounds=review.max_revisions + 1,
        body=body.graph({"answer": answer, "verdict": verdict}),
        **{"as": "last"} | entry,
    )


def _handed_in(brief: Brief) -> Work:
    """A critic's task is `{task, answer, evidence}`, or else is itself what is to be judged."""
    given = brief.task.get("properties", {})
    if "answer" not in given:
        return Work(
            '"Write something that is clear, true and useful."', '""', TASK, brief.task_bytes
        )
    task, evidence, answer = (
        f'string($in.task.{name} ?? "")' if name in given else '""'
        for name in ("task", "evidence", "answer")
    )
    return Work(task, evidence, answer, brief.task_bytes)


def _scored(sketch: Sketch, brief: Brief, review: Review) -> dict[str, Json]:
    """A Python agent may have acted, so it is never asked to revise."""
    answer = sketch.add("answer", "AGENT", agent=brief.name, task="$in.task")
    work = Work(TASK, '""', f"string({answer})", brief.task_bytes + bounds.OPEN_INPUT_BYTES)
    verdict = critic.grade(sketch, review, work, after="answer")
    reason = f"{{{{ {critic.why_unsure(review, verdict)} }}}}"
    return sketch.graph({"output": answer, "score": f"{verdict}.score", WHY_UNSURE: reason})


def _human(sketch: Sketch, design: Design) -> dict[str, Json]:
    timeout = sketch.limits.get("timeout", design.timeout)
    keys = {"timeout": timeout} if timeout else {}
    answer = sketch.add("ask", "HUMAN", ask=f"{{{{ {TASK} }}}}", schema=design.result, **keys)
    for tool in design.tools:
        loaded = sketch.add("preloaded", "TOOL_CALL", tool=tool, args={"task": f"{{{{ {TASK} }}}}"})
        sketch.edge("preloaded", "ask", when=f"len({loaded}) == 0")
        answer = f"{{{{ {loaded}[0] if len({loaded}) > 0 else {answer} ?? null }}}}"
    return sketch.graph({"output": answer, "score": None, WHY_UNSURE: None})
