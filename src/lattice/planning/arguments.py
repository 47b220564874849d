"""Where a tool's argument may come from: the task's own words, or an earlier step.

Asked for a value that a text lacks, a small model copies whatever is nearest, such as "it" or "the
customer". These rules tell such a copy from a value, and find what it stands for.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from lattice.lir.schema import Schema, types_of, without_null
from lattice.lir.values import Json
from lattice.planning.actions import Action
from lattice.planning.mentions import mentions, stems

_PROSE = stems("body text message summary content note comment description details report")
_GENERIC = stems("id number no name code address value")
_REFERENCE = re.compile(
    r"(?:it|them|him|me|us)\b.*|(?:the|an?|its|his|her|their|this|that|these|those)(?: \S+){0,3}",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Parameter:
    """One argument of a tool, and the tests of whether a value can be it."""

    name: str
    schema: Schema

    @property
    def is_number(self) -> bool:
        return "integer" in types_of(self.schema) and "object" not in types_of(self.schema)

    @property
    def is_prose(self) -> bool:
        is_free = not without_null(self.schema).keys() & {"enum", "pattern", "format"}
        is_text = "string" in types_of(self.schema) and not self.is_number
        return is_text and is_free and bool(stems(self.name) & _PROSE) and not self._is_id

    @property
    def is_email(self) -> bool:
        schema = without_null(self.schema)
        says_so = "email address" in schema.get("description", "").casefold()
        is_named_so = "email" in stems(self.name) and stems(self.name) <= {"email", *_GENERIC}
        return says_so or is_named_so or schema.get("format") == "email"

    @property
    def _is_id(self) -> bool:
        return bool(stems(self.name) & {"id", "number"})

    def takes(self, value: Json, text: str) -> bool:
        """Say whether what the model copied from this text is a value."""
        if not isinstance(value, str) or without_null(self.schema).keys() & {"enum", "pattern"}:
            return value not in (None, [], {})
        if self.is_email:
            return "@" in value
        if self.is_prose:
            return not _REFERENCE.fullmatch(value)
        return is_specific(value, text) or not (self._is_id or _REFERENCE.fullmatch(value))

    def is_vague(self, value: Json, text: str) -> bool:
        is_formed = without_null(self.schema).keys() & {"enum", "format", "pattern"}
        return not (self.is_prose or is_formed or is_specific(value, text))


def is_specific(value: Json, text: str) -> bool:
    """Say whether a value is an id, a name or the like, and not merely some of the text's words."""
    return not isinstance(value, str) or any(each.is_in(value) for each in mentions(text))


@dataclass(frozen=True)
class EarlierResult:
    """An earlier step's result, or a field of it."""

    step: str
    action: Action
    field: str
    schema: Schema

    @property
    def path(self) -> str:
        return f"{self.step}.{self.field}" if self.field else self.step

    def fits(self, parameter: Parameter) -> bool:
        kinds = types_of(self.schema) - {"null"}
        return bool(kinds) and kinds <= types_of(parameter.schema)

    def likeness(self, parameter: Parameter) -> int:
        """Return 2 where the names are the same, 1 where one holds the other, else 0."""
        wanted = {"email"} if parameter.is_email else stems(parameter.name)
        own = stems(self.field)
        if own == wanted and not own <= _GENERIC:
            return 2
        if own <= _GENERIC:  # The `id` of `find_customer` is a `customer_id`.
            own |= stems(self.action.name)
        is_within = wanted <= own or (bool(self.field) and own <= wanted)
        return int(is_within and not wanted <= _GENERIC)


def results_of(step: str, action: Action) -> Iterator[EarlierResult]:
    schema = without_null(action.signature.result)
    if "null" in types_of(action.signature.result) or "properties" not in schema:
        yield EarlierResult(step, action, "", action.signature.result)
        return
    for name, each in schema["properties"].items():
        if name and not re.search(r"[.()]", name):
            yield EarlierResult(step, action, name, each if isinstance(each, dict) else {})
