"""Answers that people gave before a batch began, which its rows take in place of a node's own."""

from collections.abc import Mapping
from dataclasses import dataclass

from lattice.contracts.events import StepEnded
from lattice.contracts.outcomes import Outcome
from lattice.lir.values import Json
from lattice.text.sampling import text_key


@dataclass(frozen=True)
class KnownAnswers:
    """One node's answers, for the rows that have certain texts in one field of their input."""

    node: str
    field: str
    by_text: dict[str, Json]
    """Valid results of the node, by the `text_key` of the field."""

    def endings_for(self, row: Json, batch_id: str) -> Mapping[str, StepEnded]:
        """Return the node's ending for a row's input, or nothing if the row has no answer."""
        text = row.get(self.field) if isinstance(row, dict) else None
        if not isinstance(text, str) or (key := text_key(text)) not in self.by_text:
            return {}
        outcome = Outcome.ok(self.by_text[key])
        return {self.node: StepEnded(outcome, is_replaced=True, inherited_from=batch_id)}
