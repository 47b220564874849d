"""Builds the training set of a node's head, and decides whether the node has a head."""

import re

from lattice.contracts.heads import FEWEST_TO_TAG, MOST_PROBED_LABELS, TrainingExample, TrainingSet
from lattice.interpreter.llm import prompts
from lattice.interpreter.llm.judgement import turns_on_judgement
from lattice.interpreter.llm.question import Question, fixed_instruction, plain_text
from lattice.lir.nodes import AnyLlmNode, Choose, Classify, Extract, Label, LlmNode
from lattice.lir.program import Example, Program
from lattice.lir.schema import Schema, without_null
from lattice.lir.values import as_text, digest
from lattice.text import spans
from lattice.text.cells import is_document
from lattice.text.field_roles import can_be_copied, specs_of
from lattice.text.quoted_fields import mark_quotes
from lattice.text.quoting import SourceText

_MAX_CACHED = 64
_SAMPLE = 50
_ANSWERS_A_QUESTION = re.compile(r"yes|no|true|false|maybe|unsure|[\W\d_]*\w?[\W\d_]*", re.I)

_cache: dict[int, tuple[LlmNode, TrainingSet | None]] = {}


def training_set_of(node: AnyLlmNode, program: Program) -> TrainingSet | None:
    """Return the node's training set, or None if no head could answer all of its inputs."""
    return None if _is_for_documents_only(node, program) else _cached(node, program)


def document_training_set(node: AnyLlmNode, program: Program) -> TrainingSet | None:
    """Return the training set of an extraction that has too few examples for the tagger.

    The field ranker can still read those of its inputs that are documents.
    """
    return _cached(node, program) if _is_for_documents_only(node, program) else None


def _is_for_documents_only(node: AnyLlmNode, program: Program) -> bool:
    count = len(program.parsed_examples[node.examples]) if node.examples else 0
    return isinstance(node, Extract) and count < (1 if node.learned else FEWEST_TO_TAG)


def _cached(node: AnyLlmNode, program: Program) -> TrainingSet | None:
    if (known := _cache.get(id(node))) is None:
        if len(_cache) >= _MAX_CACHED:
            _cache.clear()
        examples = program.parsed_examples[node.examples] if node.examples else ()
        known = _cache[id(node)] = (
            node,
            None if node.learned is False else _training_set(node, examples, program),
        )
    return known[1]


def asks_head(node: AnyLlmNode) -> bool | None:
    """Tell whether a node with a training set asks its head.

    None means that it does only if its model is no better than a head.
    """
    if node.tuning is not None:
        return node.tuning.head
    if node.examples or node.learned:
        return True
    if not isinstance(node, Classify):
        return False
    is_fixed = fixed_instruction(node) is not None
    return None if is_fixed and all(map(_is_self_explanatory, node.labels)) else False


def untagged_fields(node: AnyLlmNode, training_set: TrainingSet) -> list[str]:
    """List an extraction's fields that are not quoted, which only a language model can fill."""
    if not isinstance(node, Extract):
        return []
    tagged = set(map(spans.top_field, training_set.fields))
    fields = without_null(mark_quotes(node.result, node.quote)).get("properties", ())
    return [name for name in fields if name not in tagged]


def _is_self_explanatory(label: Label) -> bool:
    """Tell whether a label means something without the instruction, as `yes` and `3` do not."""
    return bool(label.description) or not _ANSWERS_A_QUESTION.fullmatch(label.name)


def _training_set(
    node: AnyLlmNode, examples: tuple[Example, ...], program: Program
) -> TrainingSet | None:
    if isinstance(node, Classify):
        labels = [[each.name, each.description] for each in node.labels]
        key = digest([node.op, node.examples, labels, node.multiple, node.otherwise])
        return TrainingSet(
            digest([key, node.unlabelled]) if node.unlabelled else key,
            "labels" if node.multiple else "label",
            [
                TrainingExample(plain_text(each.input), each.expected, each.by_model)
                for each in examples
            ],
            node.labels,
            node.otherwise,
            prompt=_probe_prompt(node) if examples else "",
            turns_on_judgement=turns_on_judgement(node.labels, node.otherwise),
            unlabelled=program.unlabelled[node.unlabelled] if node.unlabelled else (),
        )
    if isinstance(node, Choose):
        ids = [None if each.expected is None else as_text(each.expected) for each in examples]
        chosen = [
            TrainingExample(plain_text(each.input), key, each.by_model)
            for each, key in zip(examples, ids, strict=True)
        ]
        return TrainingSet(digest([node.op, node.examples]), "choice", chosen)
    return _extraction_training_set(node, examples) if isinstance(node, Extract) else None


def _probe_prompt(node: Classify) -> str:
    """Return what the model reads before each text, or nothing if a probe cannot answer."""
    instruction = fixed_instruction(node)
    if instruction is None or node.multiple or not 1 < len(node.labels) <= MOST_PROBED_LABELS:
        return ""
    return prompts.render(Question(node, instruction, "", None, {}))[0].content


def _extraction_training_set(node: Extract, examples: tuple[Example, ...]) -> TrainingSet | None:
    marked = mark_quotes(node.result, node.quote)
    texts = [plain_text(each.input) for each in examples]
    are_documents = 2 * sum(map(is_document, texts[-_SAMPLE:])) >= len(texts[-_SAMPLE:])
    if not are_documents and len(examples) < (1 if node.learned else FEWEST_TO_TAG):
        return None
    if not (fields := spans.taggable(marked) if examples else _copied_fields(marked)):
        return None
    taught = []
    for each, text in zip(examples, texts, strict=True):
        tagged = spans.locate(each.expected, marked, SourceText(text, node.locale), fields)
        taught.append(TrainingExample(text, tagged, each.by_model))
    key = digest([node.op, [list(each) for each in taught], list(fields)])
    if not are_documents:
        return TrainingSet(key, "spans", taught, fields=fields)
    instruction = fixed_instruction(node) or ""
    return TrainingSet(
        f"{key}+{digest([marked, instruction, node.locale])}",
        "spans",
        taught,
        fields=fields,
        schema=marked,
        instruction=instruction,
        locale=node.locale,
    )


def _copied_fields(marked: Schema) -> tuple[str, ...]:
    """Return the paths of the values that a document states, whether or not they are quoted."""
    copied = [each.path for each in specs_of(marked) if can_be_copied(each)]
    return spans.taggable(mark_quotes(marked, filter(None, copied)))
