"""Writes the whole program for each kind of agent, and for a choice among several."""

from collections.abc import Sequence

from lattice.compiler.lowering.agents import critic, rounds
from lattice.compiler.lowering.agents.critic import Submission
from lattice.compiler.lowering.agents.writer import (
    TASK,
    AgentSpec,
    GraphWriter,
    if_else,
    literal,
    quoted,
)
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


def program_of(writer: GraphWriter, spec: AgentSpec) -> dict[str, Json]:
    match spec.design:
        case Design(kind="critic", review=Review() as review):
            return critic.critic_program(writer, review, _submission(spec))
        case Design(kind="python", review=Review() as review):
            return _scored(writer, spec, review)
        case Design(kind="human"):
            return _human(writer, spec.design)
    return _tool_agent(writer, spec)


def routed_program(writer: GraphWriter, names: Sequence[str]) -> dict[str, Json]:
    """Write a branch for each agent. The router's choice is `$in.agent`."""
    writer.add("route", "SWITCH", value="$in.agent")
    for name, id in rounds.node_ids(names).items():
        fact = f"$ctx.nodes.ask_{id}"
        writer.add(f"ask_{id}", "AGENT", agent=name, task="$in.task")
        ended = {"output": "candidate", "score": "confidence", WHY_UNSURE: "error"}
        value = {field: f"{fact}.{each}" for field, each in ended.items()}
        writer.add(f"from_{id}", "PACK", into="ended", value=value)
        writer.edge("route", f"ask_{id}", case=name)
        writer.edge(f"ask_{id}", f"from_{id}", outcome=["ok", "unsure"])
    return writer.graph({field: f"$vars.ended.{field} ?? null" for field in ended})


def _tool_agent(writer: GraphWriter, spec: AgentSpec) -> dict[str, Json]:
    design, size = spec.design, spec.task_bytes
    log, reasons, entry = '""', [], {}
    if spec.tools:
        state = rounds.add_rounds(writer, spec)
        log, size, entry = f"{state}.log", size + rounds.log_bytes(design), {"after": "rounds"}
        spent = f'"it still wanted to call " + ({state}.wanted ?? "")'
        limit = f'" when its `max_rounds` ({design.max_rounds}) ran out"'
        failed = f'"its work is not done: " + join({state}.troubles[*].why, "; ")'
        reasons = [
            if_else(f"len({state}.troubles) > 0", failed, "null"),
            if_else(f"exists({state}.wanted)", f"{spent} + {limit}", "null"),
        ]
        if spec.has_weak_model:
            reasons.append(if_else(f'{log} == ""', quoted(_UNFOUNDED), "null"))
    if design.review is None:
        output, score = _write(writer, "answer", spec, f"{TASK} + {log}", size, entry), None
    else:
        last = _add_drafts(writer, spec, design.review, log, size, entry)
        output, score = f"{last}.answer", f"{last}.verdict.score"
        reasons.append(critic.why_unsure(design.review, f"{last}.verdict"))
    reason = f"{{{{ {' ?? '.join(reasons)} }}}}" if reasons else None
    return writer.graph({"output": output, "score": score, WHY_UNSURE: reason})


def _write(
    writer: GraphWriter, id: str, spec: AgentSpec, text: str, size: int, entry: dict[str, Json]
) -> str:
    design = spec.design
    is_text = design.result == TEXT
    is_form = spec.tools and types.kinds(types.of_schema(design.result)) == {"object"}
    told = [design.instruction, _FROM_RESULTS if spec.tools and is_text else ""]
    return writer.ask(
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
    writer: GraphWriter,
    spec: AgentSpec,
    review: Review,
    log: str,
    size: int,
    entry: dict[str, Json],
) -> str:
    """Add the loop that writes, grades and revises an answer. A revision calls no tool."""
    body, is_text = writer.inner(), spec.design.result == TEXT
    drafted = spec.design.max_words * _WORD_BYTES if is_text else bounds.OPEN_REPLY_TOKENS * 4
    _write(body, "answer", spec, f"{TASK} + {log}", size, {})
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
        _write(body, "revise", spec, text, size + more, {"after": "suggest"})
        writers.append("revise")
    answer = body.add(
        "latest", "MERGE", after=writers, join="any", strategy="first", values=["$tmp.answer"]
    )
    submission = Submission(TASK, log, f"string({answer})", size + drafted)
    verdict = critic.grade(body, review, submission, after="latest")
    return writer.add(
        "drafts",
        "LOOP",
        until=f"$out.verdict.score >= {review.min_score:f} or $ctx.index >= {review.max_revisions}",
        max_rounds=review.max_revisions + 1,
        body=body.graph({"answer": answer, "verdict": verdict}),
        **{"as": "last"} | entry,
    )


def _submission(spec: AgentSpec) -> Submission:
    """Read a critic's task as `{task, answer, evidence}`, or else as the answer itself."""
    given = spec.task.get("properties", {})
    if "answer" not in given:
        return Submission(
            '"Write something that is clear, true and useful."', '""', TASK, spec.task_bytes
        )
    task, evidence, answer = (
        f'string($in.task.{name} ?? "")' if name in given else '""'
        for name in ("task", "evidence", "answer")
    )
    return Submission(task, evidence, answer, spec.task_bytes)


def _scored(writer: GraphWriter, spec: AgentSpec, review: Review) -> dict[str, Json]:
    """Call a Python agent and grade its answer. It may have acted, so it never revises."""
    answer = writer.add("answer", "AGENT", agent=spec.name, task="$in.task")
    submission = Submission(
        TASK, '""', f"string({answer})", spec.task_bytes + bounds.OPEN_INPUT_BYTES
    )
    verdict = critic.grade(writer, review, submission, after="answer")
    reason = f"{{{{ {critic.why_unsure(review, verdict)} }}}}"
    return writer.graph({"output": answer, "score": f"{verdict}.score", WHY_UNSURE: reason})


def _human(writer: GraphWriter, design: Design) -> dict[str, Json]:
    timeout = writer.limits.get("timeout", design.timeout)
    keys = {"timeout": timeout} if timeout else {}
    if design.assignee is not None:
        keys["assignee"] = f"{{{{ {quoted(design.assignee)} }}}}"
    answer = writer.add("ask", "HUMAN", ask=f"{{{{ {TASK} }}}}", schema=design.result, **keys)
    for tool in design.tools:
        loaded = writer.add("preloaded", "TOOL_CALL", tool=tool, args={"task": f"{{{{ {TASK} }}}}"})
        writer.edge("preloaded", "ask", when=f"len({loaded}) == 0")
        answer = f"{{{{ {loaded}[0] if len({loaded}) > 0 else {answer} ?? null }}}}"
    return writer.graph({"output": answer, "score": None, WHY_UNSURE: None})
