"""Finds one node's input and answer in a row that was labelled for the whole workflow."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from lattice.lir.expressions import terms
from lattice.lir.expressions.evaluator import compile_term
from lattice.lir.expressions.functions import EvaluationError
from lattice.lir.schema import Schema, types_of, without_null
from lattice.lir.values import Json


@dataclass(frozen=True)
class _Given:
    """A state in which every read gives one value: an example's input."""

    value: Json

    def read(self, term: terms.Read) -> Json:
        return self.value


class InputFinder:
    """Works out what a node would be given, where an example has the whole of `$in`."""

    def __init__(self, term: terms.Term) -> None:
        reads = [each for each in terms.walk(term) if isinstance(each, terms.Read)]
        scopes = {each.up if isinstance(each, terms.Bound) else None for each in reads}
        self._evaluate = compile_term(term) if len(scopes) == 1 and None not in scopes else None
        self._own_fields = set(term.names if isinstance(term, terms.Record) else ())

    def __call__(self, shown: Json) -> Json:
        if self._evaluate and isinstance(shown, dict) and not shown.keys() <= self._own_fields:
            with suppress(EvaluationError):
                if (found := self._evaluate(_Given(shown), {})) is not None:
                    return found
        return shown


def answer_within(written: Json, expected: Schema, names: Sequence[str]) -> Json:
    """Unwrap an answer such as `{"label": "refund"}`. Of several fields, take one in `names`."""
    if not isinstance(written, dict):
        return written
    schema = without_null(expected)
    is_record = "properties" in schema or not schema or "object" in types_of(schema)
    if is_record and written.keys() & schema.get("properties", written):
        return written
    named = [name for name in names if name in written][:1]
    alike = [name for name, each in written.items() if isinstance(each, dict) == is_record]
    for keys in (named, alike, [] if is_record else list(written)):
        if len(keys) == 1:
            return answer_within(written[keys[0]], expected, names)
    return written


def names_of_answer(node_id: str, out: str | None, id_field: str | None) -> list[str]:
    variable = out and out.rpartition(".")[2]
    return [each for each in (id_field, variable, node_id, "label", "labels") if each]
