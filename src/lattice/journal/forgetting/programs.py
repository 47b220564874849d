"""Takes a customer out of the examples that a stored program embeds."""

import json

from lattice.lir.values import Json
from lattice.text.mentions import Mentions


def without_examples_of(mentions: Mentions, program: dict[str, Json]) -> dict[str, Json]:
    """Return the program without the examples and unlabelled texts that mention the customer."""
    changed = dict(program)
    if examples := program.get("examples"):
        changed["examples"] = {key: _replaced(mentions, each) for key, each in examples.items()}
    if unlabelled := program.get("unlabelled"):
        changed["unlabelled"] = {
            key: [text for text in texts if not mentions.in_text(text)]
            for key, texts in unlabelled.items()
        }
    return changed


def _replaced(mentions: Mentions, lines: list[str]) -> list[str]:
    """Put another example, with the same answer if there is one, in the place of each.

    A run's events name examples by their places, so the others must keep theirs.
    """
    examples = {line: json.loads(line) for line in lines}
    others = {line: each for line, each in examples.items() if not mentions.in_value(each)}

    def stand_in(line: str) -> str:
        alike = (other for other, each in others.items() if each[1] == examples[line][1])
        return next(alike, next(iter(others)))

    return [line if line in others else stand_in(line) for line in lines] if others else []
