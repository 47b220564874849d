"""A small help desk to tune: a real embedder, and models that answer from a table."""

import json
from itertools import product

TOPICS = {
    "billing": ["my invoice is wrong", "I was charged twice", "the payment failed", "refund me"],
    "shipping": ["my parcel is late", "the courier lost it", "where is the delivery", "no package"],
    "account": [
        "I forgot my password",
        "my login is locked",
        "change my username",
        "can't sign in",
    ],
}
OPENINGS = ["", "Hello, ", "Hi! ", "Please help: ", "Sorry, but ", "Good morning. "]
CLOSINGS = ["", ". Thanks", " again", " today"]
STRAYS = ["what is the tallest mountain", "write a poem about owls", "how do I bake rye bread"]

FLOW = """
input: {type: object, required: [text], properties: {text: {type: string, maxLength: 200}}}
nodes:
  topic:
    op: LLM_CLASSIFY
    input: $in.text
    labels: [billing, shipping, account]
    examples: examples.jsonl
    out: $vars.topic
%s
output: {topic: $vars.topic}
"""


def dressed(texts):
    return [f"{a}{text}{b}" for text, a, b in product(texts, OPENINGS, CLOSINGS) if a or b]


def plain_rows():
    """276 that a head gets right."""
    return [(text, label) for label, texts in TOPICS.items() for text in dressed(texts)]


def coded_rows(count):
    """Their labels are in no way written in them, so a head can only guess."""
    return [(f"see case {7919 * at % 1000}", list(TOPICS)[at % 3]) for at in range(count)]


def write_rows(project, name, rows):
    lines = [json.dumps({"input": {"text": text}, "expected": label}) for text, label in rows]
    return project.write(name, "\n".join(lines))


def set_up(project, more="", name="flow"):
    examples = [(text, label) for label, texts in TOPICS.items() for text in texts]
    write_rows(project, "examples.jsonl", examples)
    project.workflow(FLOW % "".join(f"    {line}\n" for line in more.splitlines()), name)


def answering(rows):
    """For `benchmarks.recorded.serve`."""
    return [{"input": {"text": text}, "recorded": {"gpt-label": label}} for text, label in rows]


def mistaken(rows):
    names = list(TOPICS)
    return [(text, names[names.index(label) - 1]) for text, label in rows]
