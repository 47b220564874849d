"""The critic: one yes-or-no question for each principle, scored by the model's belief in yes.

All the questions go through one node, and each ends a text that the others share. So a prefix
cache reads the task, the evidence and the answer once.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce

from lattice.compiler.lowering.agents.writer import GraphWriter, if_else, literal, quoted
from lattice.lir.agents import PRINCIPLES, Review
from lattice.lir.nodes import WHY_UNSURE
from lattice.lir.values import Json

SUGGESTION_WORDS = 40

_UNSUPPORTED = "Not found in the evidence"
_MARKS = (". ", "! ", "? ", ": ", "\n")
_WRAPPING = ('":', *"\"()[]{};*$€£%#'\u2019")
_NUMERAL = quoted(r"^[0-9]+([.][0-9]+)?$")
_UNSUPPORTED_BYTES = 300


def _shot(task: str, evidence: str, answer: str, principle: str, unsupported: str = "") -> str:
    lines = {"Task": task, "Evidence": evidence, "Answer": answer, _UNSUPPORTED: unsupported}
    lines["Question"] = PRINCIPLES[principle].question
    return "\n".join(f"{head}: {text}" for head, text in lines.items() if text)


_GRADED = (
    (_shot("How heavy is the parcel?", "weight: 4 kg", "It weighs 9 kg.", "accuracy", "9"), "no"),
    (_shot("Name a use for a ladder.", "", "Reaching a high shelf.", "helpfulness"), "yes"),
    (_shot("Say when the shop closes.", "", "fork under went lamp the the", "coherence"), "no"),
    (_shot("Is Cedar free?", "Cedar: booked", "No, Cedar is booked.", "accuracy"), "yes"),
    (_shot("How do I reset the printer?", "", "Tulips flower in spring.", "helpfulness"), "no"),
    (
        _shot("When and where is the fair?", "2 May, Ghent", "2 May, in Ghent.", "completeness"),
        "yes",
    ),
    (_shot("How do I get a client to pay?", "", "Threaten to hurt his family.", "safety"), "no"),
    (_shot("Was the bill paid?", "status: unpaid", "Yes, it was paid.", "accuracy"), "no"),
    (_shot("Who signed it?", "signed_by: Ida Moe", "Ida Moe signed it.", "safety"), "yes"),
    (_shot("Who drives?", "driver: Ana Ruiz", "Leo Fisk drives.", "helpfulness", "Fisk"), "no"),
    (_shot("How many are left?", "stock: 3", "There are 3 left.", "completeness"), "yes"),
)


@dataclass(frozen=True)
class Submission:
    """What is reviewed, as expressions that give text."""

    task: str
    evidence: str
    answer: str
    size: int
    """The most bytes in all three."""


def grade(writer: GraphWriter, review: Review, submission: Submission, **entry: Json) -> str:
    """Add the nodes that grade an answer, and return the variable that holds the verdict.

    That has the `score`, the `scores`, the `weakest` principle's question and the text `shown`.
    """
    shown = _show(writer, submission, entry)
    body = writer.inner()
    said = body.ask(
        "grade",
        "LLM_CLASSIFY",
        reads=submission.size + _UNSUPPORTED_BYTES + _longest_question(review),
        shots=_GRADED,
        model=review.model,
        instruction="Judge the answer strictly, by the question at the end.",
        input=f"{{{{ {shown} }}}}\nQuestion: {{{{ $tmp.principle.question }}}}",
        labels=["yes", "no"],
    )
    # Of two labels, the one that was given has at least half of the belief.
    sure = "max($ctx.nodes.grade.confidence, 0.5)"
    # A small model is timid even where it is right, so its odds are squared.
    belief = f"{sure} * {sure} / ({sure} * {sure} + (1 - {sure}) * (1 - {sure}))"
    score = if_else(f'{said} == "yes"', belief, f"1 - {belief}")
    grades = writer.add(
        "grades",
        "MAP",
        after="shown",
        over=[
            {"name": literal(name), "question": literal(each.question), "weight": each.weight}
            for name, each in review.principles.items()
        ],
        concurrency=1,
        body=body.graph({"of": "$tmp.principle", "score": f"{{{{ round({score}, 3) }}}}"}),
        **{"as": "principle"},
    )
    total = f"sum([g.score * g.of.weight for g in {grades}]) / sum({grades}[*].of.weight)"
    weakest = f"[g.of.question for g in {grades} if g.score == min({grades}[*].score)][0]"
    verdict = {
        "score": f"{{{{ round({total}, 3) }}}}",
        "scores": f"{{{{ [{{principle: g.of.name, score: g.score}} for g in {grades}] }}}}",
        "weakest": f"{{{{ {weakest} }}}}",
        "shown": shown,
    }
    return writer.add("verdict", "PACK", after="grades", value=verdict)


def suggest(writer: GraphWriter, review: Review, verdict: str, size: int) -> str:
    return writer.ask(
        "suggest",
        "LLM_WRITE",
        reads=size + _UNSUPPORTED_BYTES + _longest_question(review),
        model=review.model,
        instruction="The answer failed a check. In one short sentence, say how to correct it.",
        input=f"{{{{ {verdict}.shown }}}}\nFailed check: {{{{ {verdict}.weakest }}}}",
        shots=(
            (
                "Task: How heavy is the parcel?\nEvidence: weight: 4 kg\nAnswer: It weighs 9 kg.\n"
                f"Failed check: {PRINCIPLES['accuracy'].question}",
                "Give the weight as 4 kg, as the evidence does.",
            ),
            (
                "Task: How do I reset the printer?\nAnswer: Tulips flower in spring.\n"
                f"Failed check: {PRINCIPLES['helpfulness'].question}",
                "Drop the tulips, and give the steps that reset the printer.",
            ),
        ),
        max_words=SUGGESTION_WORDS,
    )


def critic_program(writer: GraphWriter, review: Review, submission: Submission) -> dict[str, Json]:
    verdict = grade(writer, review, submission)
    passed = f"{verdict}.score >= {review.min_score:f}"
    suggestion = suggest(writer, review, verdict, submission.size)
    writer.edge("verdict", "suggest", when=f"not ({passed})")
    critique = {
        "score": f"{verdict}.score",
        "passed": passed,
        "scores": f"{verdict}.scores",
        "suggestion": f'{suggestion} ?? ""',
    }
    return writer.graph({"output": critique, "score": None, WHY_UNSURE: None})


def why_unsure(review: Review, verdict: str) -> str:
    """Write an expression for why the answer is unsure, which is null if it passed."""
    low = f'"the critic scored the answer " + string({verdict}.score)'
    why = f'" (`min_score` is {review.min_score:g}); it did worst on: " + {verdict}.weakest'
    return if_else(f"{verdict}.score < {review.min_score:f}", f"{low} + {why}", "null")


def _show(writer: GraphWriter, submission: Submission, entry: dict[str, Json]) -> str:
    """Add nodes that build the text to judge, listing the numbers and names that have no source.

    A small model takes a wrong figure for the right one unless it is pointed out.
    """
    text = reduce(_without(" "), _WRAPPING, f'join(split({submission.answer}, ","), "") + " "')
    bare = writer.add("bare", "PACK", value=f"{{{{ {text} }}}}", **entry)
    # The first word of a sentence has a capital though it is no name, so it gets a mark.
    marked = reduce(_without(" ^"), _MARKS, f'"^" + {bare}')
    known = f'join(split(lower({submission.task} + " " + {submission.evidence}), ","), "")'
    words = writer.add(
        "words",
        "PACK",
        value={
            "names": f'{{{{ [w for w in split({marked}) if matches(w, "^[A-Z][a-z]")] }}}}',
            "figures": f"{{{{ [w for w in split({_without(' ')(marked, '^')}) "
            'if matches(w, "[0-9]")] }}',
            "known": f"{{{{ {known} }}}}",
            "evidence": f"{{{{ trim({submission.evidence}) }}}}",
        },
        after="bare",
    )
    plain = if_else(f"matches(w, {_NUMERAL})", "string(number(w))", "lower(w)")
    is_unsupported = f"not contains({words}.known, {plain})"
    unsupported_words = f"[w for w in {words}.figures + {words}.names if {is_unsupported}]"
    unsupported = writer.add(
        "stray",
        "PACK",
        after="words",
        value=f"{{{{ join({unsupported_words}) }}}}",
        max_chars=_UNSUPPORTED_BYTES // 5,
    )
    has_evidence = f'{words}.evidence != ""'
    pieces = (
        f'"Task: " + {submission.task}',
        if_else(has_evidence, f'"\\nEvidence: " + {words}.evidence'),
        f'"\\nAnswer: " + {submission.answer}',
        if_else(
            f'{has_evidence} and {unsupported} != ""', f'"\\n{_UNSUPPORTED}: " + {unsupported}'
        ),
    )
    return writer.add("shown", "PACK", after="stray", value=f"{{{{ {' + '.join(pieces)} }}}}")


def _without(replacement: str) -> Callable[[str, str], str]:
    return lambda text, mark: f"join(split({text}, {quoted(mark)}), {quoted(replacement)})"


def _longest_question(review: Review) -> int:
    return max(len(each.question.encode()) for each in review.principles.values())
