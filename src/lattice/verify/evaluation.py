"""Evaluates terms symbolically, as `lir.expressions.evaluator` does concretely.

Guarantee: whatever value or fault the real evaluator can give, the formulas allow.
"""

from collections.abc import Callable, Mapping
from typing import Literal, TypeAlias

from lattice.lir.expressions import terms
from lattice.verify import lists, logic, texts
from lattice.verify.logic import FALSE, TRUE, Formula, any_of
from lattice.verify.operators import OPERATORS, field_at, listed, typed
from lattice.verify.unknowns import unknown
from lattice.verify.values import (
    NULL,
    Entry,
    Items,
    Memo,
    Part,
    Value,
    choice,
    constant,
    listing,
    not_null,
    record,
    scalar,
)

Cause: TypeAlias = terms.Slot | Literal["missing", "error"]
"""An unset variable, a missing field or item, or any other fault. `??` catches the first two."""
Names: TypeAlias = Mapping[str, Value]


class Evaluation:
    """Evaluates one node's terms in order, and collects the conditions under which one fails."""

    def __init__(self, read: Callable[[terms.Read], Entry], width: int | None) -> None:
        self.width = width
        self.fine = TRUE
        self.faults: dict[Cause, Formula] = {}
        """When each cause is the one that stops it."""
        self._read = read

    def fresh(self) -> "Evaluation":
        return Evaluation(self._read, self.width)

    def need(self, condition: Formula, cause: Cause = "error") -> None:
        """Record that the evaluation fails, for this cause, unless the condition holds."""
        if condition is not TRUE:
            self.faults[cause] = self.faults.get(cause, FALSE) | (self.fine & ~condition)
            self.fine &= condition

    def include(self, other: "Evaluation", when: Formula = TRUE) -> None:
        for cause, fault in other.faults.items():
            self.need(~(when & fault), cause)

    def truth(self, term: terms.Term, names: Names) -> Formula:
        return typed(self, self.value(term, names), "boolean")

    def if_set(self, term: terms.Term, names: Names, when: Formula = TRUE) -> Entry:
        """Evaluate a term to an entry that is present unless the term is unset or null."""
        attempt = self.fresh()
        value = attempt.value(term, names)
        self.need(~(when & attempt.faults.get("error", FALSE)))
        return Entry(attempt.fine & ~value.is_a("null"), not_null(value))

    def value(self, term: terms.Term, names: Names) -> Value:
        match term:
            case terms.Const():
                return constant(term.value)
            case terms.Local():
                return names[term.name]
            case terms.Member():
                return self._member(self.value(term.of, names), term)
            case terms.Item():
                return self._item(self.value(term.of, names), self.value(term.index, names))
            case terms.Comprehension():
                parts = listed(self, self.value(term.over, names))
                return listing([self._each(term, part, names) for part in parts])
            case terms.Apply():
                result = self._apply(term, names)
                return scalar(result) if isinstance(result, Formula) else result
            case terms.ListOf():
                return listing([Entry(TRUE, self.value(item, names)) for item in term.items])
            case terms.Record():
                values = [self.value(item, names) for item in term.items]
                return record(dict(zip(term.names, values, strict=True)))
            case terms.Template():
                return texts.template([self.value(item, names) for item in term.items])
        present, value = self._read(term)
        if isinstance(term, terms.Slot):
            self.need(present, term)
        return value

    def _member(self, owner: Value, term: terms.Member) -> Value:
        self.need(~owner.is_a("null"), "missing")
        self.need(owner.is_a("object"))
        present, value = owner.member(term.name)
        if term.optional:
            return choice(present, value, NULL)
        self.need(present, "missing")
        return value

    def _item(self, owner: Value, key: Value) -> Value:
        index = key.scalar("number")
        in_list = owner.is_a("array") & key.is_a("number") & logic.is_whole(index)
        self.need(~owner.is_a("null"), "missing")
        self.need(in_list | (owner.is_a("object") & key.is_a("string")))
        item = lists.item_at(owner.parts, index)
        field = field_at(owner, key.scalar("string"), unknown({}, self.width))
        self.need(logic.ite(owner.is_a("array"), item.present, field.present), "missing")
        return choice(owner.is_a("array"), item.value, field.value)

    def _each(self, term: terms.Comprehension, part: Part, names: Names) -> Part:
        def evaluate(entry: Entry) -> tuple[Entry, Evaluation]:
            inner, attempt, item = {**names, term.name: entry.value}, self.fresh(), self.fresh()
            kept = TRUE if term.where is None else attempt.truth(term.where, inner)
            value = item.value(term.item, inner)
            attempt.include(item, kept)
            return Entry(entry.present & kept, value), attempt

        results = Memo(evaluate)
        if isinstance(part, Entry):
            self.include(results[part][1], part.present)
        else:
            self._need_all(part, lambda entry: results[entry][1].faults)
        return lists.changed(part, lambda entry: results[entry][0], filters=term.where is not None)

    def _need_all(self, items: Items, faults: Callable[[Entry], dict[Cause, Formula]]) -> None:
        """Require every item to evaluate, leaving open which item's fault comes first."""

        def happens(cause: Cause) -> Formula:
            return lists.some_probe(items, lambda e: e.present & faults(e).get(cause, FALSE))

        causes = lists.typical(items, faults)
        causes = faults(lists.any_item(items)) if causes is None else causes
        found = {cause: happens(cause) for cause in causes}
        for cause in list(found):
            fault = found.pop(cause)
            self.need(~(fault & (logic.free_choice() | ~any_of(found.values()))), cause)

    def _apply(self, term: terms.Apply, names: Names) -> Value | Formula:
        if term.function in SPECIAL_FORMS:
            return SPECIAL_FORMS[term.function](self, names, *term.items)
        return OPERATORS[term.function](self, *[self.value(item, names) for item in term.items])

    def value_when(self, when: Formula, term: terms.Term, names: Names) -> Value:
        """Evaluate a term that a run reaches, and so can fail on, only where `when` holds."""
        attempt = self.fresh()
        value = attempt.value(term, names)
        self.include(attempt, when)
        return value


def _all_are(wanted: bool, evaluation: Evaluation, names: Names, *items: terms.Term) -> Formula:
    """Evaluate the operands in order, for as long as each is `wanted`."""
    goes_on = TRUE
    for item in items:
        attempt = evaluation.fresh()
        holds = attempt.truth(item, names)
        evaluation.include(attempt, goes_on)
        goes_on &= holds if wanted else ~holds
    return goes_on


def _conditional(
    evaluation: Evaluation, names: Names, condition: terms.Term, *branches: terms.Term
) -> Value:
    holds = evaluation.truth(condition, names)
    then = evaluation.value_when(holds, branches[0], names)
    return choice(holds, then, evaluation.value_when(~holds, branches[1], names))


def _default(evaluation: Evaluation, names: Names, first: terms.Term, second: terms.Term) -> Value:
    present, value = evaluation.if_set(first, names)
    return choice(present, value, evaluation.value_when(~present, second, names))


SPECIAL_FORMS: dict[str, Callable[..., Value | Formula]] = {
    "and": lambda *given: _all_are(True, *given),
    "or": lambda *given: ~_all_are(False, *given),
    "if": _conditional,
    "??": _default,
    "exists": lambda evaluation, names, item: evaluation.if_set(item, names).present,
}
"""The operators that may skip an operand, or catch its being unset. The rest are `OPERATORS`."""
