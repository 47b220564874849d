"""The four LLM ops. Each runs a `Cascade`, whose retry rules are in `lattice.lir.ladder`."""

from lattice.contracts.models import ModelRequest
from lattice.contracts.outcomes import Outcome
from lattice.interpreter.llm import prompts
from lattice.interpreter.llm.cascade import Cascade
from lattice.interpreter.llm.context_window import PromptLimits
from lattice.interpreter.llm.examples import shots_for
from lattice.interpreter.llm.forms import form_of
from lattice.interpreter.llm.judgement import needs_judgement
from lattice.interpreter.llm.parts import parts_of
from lattice.interpreter.llm.training_data import (
    asks_head,
    document_training_set,
    training_set_of,
    untagged_fields,
)
from lattice.interpreter.step import Step, Work
from lattice.lir import bounds
from lattice.lir.nodes import AnyLlmNode
from lattice.lir.program import Program

__all__ = ["caveat", "preview", "run_llm"]


def run_llm(node: AnyLlmNode, step: Step) -> Work[Outcome]:
    """Run an LLM node, with no call if its outcome is known in advance."""
    form = form_of(node, step)
    if form.known_outcome:
        return form.known_outcome
    return (yield from Cascade(form, step).outcome())


def caveat(node: AnyLlmNode, program: Program) -> str | None:
    """Say how the node's head makes the real request differ from its preview, if it does."""
    if document_training_set(node, program):
        return (
            "where the input is a document, the learned tier reads it in place of an embedded"
            " model, which is shown at most a few lines; `learned: false` turns that off"
        )
    if (asks := asks_head(node)) is False or (
        training_set := training_set_of(node, program)
    ) is None:
        return None
    if needs_judgement(training_set):
        return None
    if asks is None:
        return (
            "in place of an embedded model, the learned tier answers from the labels alone, and"
            " this is not sent; `learned: false` turns that off"
        )
    if others := untagged_fields(node, training_set):
        names = ", ".join(f"`{name}`" for name in others)
        return f"the learned tier finds the quoted fields, so a model is mostly asked only {names}"
    return (
        "the learned tier answers first, and mostly no model is asked. One that follows it is shown"
        " the nearest examples and the likeliest answers, so its prompt differs from this"
    )


def preview(node: AnyLlmNode, step: Step) -> ModelRequest:
    """Return the first request that the node would make, whether or not it fits."""
    form = form_of(node, step)
    first, *others = parts_of(form)
    question = form.question(first.source.text, is_part=bool(others))
    limits = PromptLimits(
        bounds.max_input_tokens(node, step.program), bounds.max_output_tokens(node)
    )
    request = limits.fit(question, shots_for(form, step, question), question.schema)
    if isinstance(request, ModelRequest):
        return request
    return question.request(prompts.render(question), limits.output_tokens, question.schema)
