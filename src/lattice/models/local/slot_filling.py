"""Fills many optional fields from a short text, by asking for its values and then for their fields.

The decoder tries nearly every field in turn, and most are absent. Here the model lists the few
details that the text has, as `Bergen = destination;`, in about a third of the tokens. The prompt is
a pattern to continue, so no row pays for the chat template either.
"""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from lattice.contracts.models import Message, ModelRequest
from lattice.lir.schema import QUOTE, Schema, without_null
from lattice.models.local.corroboration import corroboration
from lattice.models.local.field_candidates import IF_STRUCK_OUT
from lattice.models.local.label_bias import Logs
from lattice.models.local.quotes import QuoteCandidates
from lattice.models.local.token_writer import TokenWriter
from lattice.text.quoting import Span, overlaps

EVERYDAY_VALUES = ("Leeds", "Peru", "tomorrow", "two", "Anna Berg", "green", "large", "the office")
"""The fields that the model gives these show which ones it favours whatever the value."""

_FEWEST_FIELDS = 5
_LONGEST_TEXT = 200
_WEIGHT_OF_ENDING = 0.2
"""The model tends to stop after the most striking detail."""
_LEAST_CHANCE = 0.02
"""A further value that is less likely than this is one of the words that were left over."""
_SMOOTHING = 0.02
_LEAD, _EQUALS, _END = "\nDetails:", " =", b"\n"
_BETWEEN_WORDS = re.compile(r"(?<=[a-z])(?=[A-Z])|[\W_]+")

_SYSTEM = (
    "You pick out every detail of a text, in the order that they stand there. Copy each one's "
    "words exactly, and name the field that it fills."
)
_DEMONSTRATIONS = """\
Copy the details of a delivery.
Fields: carrier, destination, due, fragility, item, item brand, recipient
Text: send the Lumo Arc lamp to Bergen by next Friday
Details: Lumo Arc = item brand; lamp = item; Bergen = destination; by next Friday = due;

Copy the details of a job search.
Fields: company, contract, distance, job title, region, salary, start date, town
Text: Are there any temporary openings for a welder close to Upper Hutt in ten days?
Details: temporary = contract; welder = job title; close = distance; Upper Hutt = town; \
in ten days = start date;

Copy the details of a request to see a doctor.
Fields: body part, clinic, doctor, patient, symptom, when
Text: I need an appointment tomorrow at 9 am
Details: tomorrow at 9 am = when;

Copy the details of a search for a used car.
Fields: city, colour, dealer, fuel, make, province, seats, vehicle type
Text: Is there a van that is red at Hart and Sons Motors in Guelph, Ontario?
Details: van = vehicle type; red = colour; Hart and Sons Motors = dealer; Guelph = city; \
Ontario = province;

"""


@dataclass(frozen=True, slots=True)
class SlotTask:
    """An extraction of at least five optional text fields from one short line, with no examples."""

    request: ModelRequest
    fields: dict[str, Schema]

    @classmethod
    def of(cls, request: ModelRequest) -> Self | None:
        """Return the request as such a task, or None if it is not one."""
        schema, text = request.schema or {}, request.source
        fields = {name: without_null(each) for name, each in schema.get("properties", {}).items()}
        suits = (
            request.instruction is not None
            and len(fields) == len({*map(_in_words, fields)} - {""}) >= _FEWEST_FIELDS
            and not schema.get("required")
            and all(map(_is_any_words, fields.values()))
            and len(text) <= _LONGEST_TEXT
            and not re.search(r"[\n=]", text.strip())
        )
        return cls(request, fields) if suits else None

    def about(self, text: str) -> ModelRequest:
        """Return the request that is put to the model for a text. Its last message stays open."""
        listed = (
            _in_words(name) + (f" ({about})" if (about := field.get("description")) else "")
            for name, field in self.fields.items()
        )
        task = f"{self.request.instruction}\nFields: {', '.join(listed)}\nText: {text}".strip()
        messages = Message("system", _SYSTEM), Message("user", _DEMONSTRATIONS + task)
        return replace(self.request, messages=messages, source=text.strip())

    async def field_logs(self, writer: TokenWriter, value: str) -> Logs:
        """Return the log probability of each field, for a value that is the whole text."""
        writer.write(f"{_LEAD} {value}{_EQUALS}".encode())
        names = _spellings(self.fields)
        chances = await writer.chances(list(names))
        return np.log([chances[each] for each in names])

    async def fill(
        self, writer: TokenWriter, everyday: Logs
    ) -> tuple[dict[str, str], dict[str, float]]:
        """Return the values and each field's confidence. `everyday` is from `field_logs`."""
        text, locale = self.request.source, self.request.locale
        usual = np.exp(everyday).mean(axis=0)
        bias = dict(zip(_spellings(self.fields), _SMOOTHING / (usual + _SMOOTHING), strict=True))
        free = QuoteCandidates(text, locale).runs_of_words()
        values: dict[str, str] = {}
        confidences = dict.fromkeys(self.fields, IF_STRUCK_OUT)
        writer.write(_LEAD.encode())
        while free and (left := [name for name in self.fields if name not in values]):
            with writer.trial() as value:
                span = await writer.choose(_ways(text, free), {_END: _WEIGHT_OF_ENDING})
            if span is None or (values and value.confidence * value.support < _LEAST_CHANCE):
                break
            with writer.trial() as field:
                name = await writer.choose(_spellings(left), bias)
            values[name] = text[span[0] : span[1]]
            evidence = corroboration(name, self.fields[name], span, text, locale)
            confidences[name] = value.confidence * field.confidence * evidence
            free = [each for each in free if not overlaps(each, [span])]
        writer.confidence = math.prod(confidences.values())
        return {name: values[name] for name in self.fields if name in values}, confidences


def _is_any_words(field: Schema) -> bool:
    return field.get(QUOTE) == "text" and field.keys().isdisjoint({"pattern", "format", "enum"})


def _in_words(name: str) -> str:
    return _BETWEEN_WORDS.sub(" ", name).strip().lower()


def _spellings(names: Iterable[str]) -> dict[bytes, str]:
    return {f" {_in_words(name)};".encode(): name for name in names}


def _ways(text: str, spans: Sequence[Span]) -> dict[bytes, Span | None]:
    """Map each way to go on to its span, the first of equal ones, or to None for the end."""
    return {_END: None} | {f" {text[a:b]}{_EQUALS}".encode(): (a, b) for a, b in reversed(spans)}
