"""The constitutional critic."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from lattice.agents.built_in import BuiltIn, settings_of
from lattice.api import Runtime
from lattice.compiler import Workflow
from lattice.lir.agents import CRITIQUE, Design, Review
from lattice.lir.nodes import ModelClass
from lattice.lir.values import Json


@dataclass(frozen=True)
class Principle:
    """One thing that a critic scores."""

    question: str
    """About the answer. For a good one, the reply is yes."""
    weight: float = 1


@dataclass(frozen=True)
class Critique:
    """A critic's verdict on one answer."""

    score: float
    """From 0 to 1: the mean of `scores`, by the principles' weights."""
    passed: bool
    scores: dict[str, float]
    suggestion: str
    """How to revise an answer that did not pass. Otherwise empty."""
    run_id: str


class Critic(BuiltIn):
    """Scores an answer by weighted principles. A `ToolAgent` that is given one also revises."""

    def __init__(
        self,
        agent_id: str = "critic",
        name: str | None = None,
        *,
        principles: Mapping[str, float | str | Principle] | Iterable[str] | None = None,
        min_score: float = 0.7,
        max_revisions: int = 1,
        model: ModelClass = "SMALL_EXEC",
        capabilities: Iterable[str] | None = None,
    ) -> None:
        about = "Scores an answer, and suggests how to revise it."
        super().__init__(agent_id, name, capabilities=capabilities, description=about)
        given: dict[str, object] = {"min_score": min_score, "max_revisions": max_revisions}
        if isinstance(principles, Mapping):
            given["principles"] = {
                key: vars(each) if isinstance(each, Principle) else each
                for key, each in principles.items()
            }
        elif principles is not None:
            given["principles"] = [principles] if isinstance(principles, str) else list(principles)
        with settings_of(agent_id):
            review = Review.model_validate(given | {"model": model})
        self._design = Design(kind="critic", result=CRITIQUE, review=review)

    async def review(
        self, task: str, answer: object, evidence: object = None, *, runtime: Runtime | None = None
    ) -> Critique:
        """Judge an answer. `evidence` is what the answer should rest on, such as tools' results."""
        run = await self._run({"task": task, "answer": answer, "evidence": evidence}, runtime)
        found = run.output["output"]
        scores = {each["principle"]: each["score"] for each in found["scores"]}
        return Critique(**found | {"scores": scores, "run_id": run.run_id})

    def _workflow(self, task: Json) -> Workflow:
        return self._for_text if isinstance(task, str) else self._for_review

    @cached_property
    def _for_review(self) -> Workflow:
        fields: dict[str, Json] = {"task": {"type": "string"}, "answer": {}, "evidence": {}}
        return self._one_step({"type": "object", "properties": fields, "required": list(fields)})
