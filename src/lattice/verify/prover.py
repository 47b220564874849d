"""Decides whether something can happen, by the cheapest means that is a proof.

A step's context is all that holds when it starts. The prover keeps, for each formula, the set
of literals that it implies by its shape alone, as the bits of an integer. Many claims follow
from that set. For the rest it asks first about the few literals that share variables with the
claim, so the time for a workflow grows with its length and not with the square of it.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import reduce
from itertools import islice
from operator import and_, or_

from lattice.verify import smt, tableau
from lattice.verify.bits import places
from lattice.verify.logic import FALSE, TRUE, Formula, Undecided, Variable
from lattice.verify.query import SatQuery

MAX_GIVE_UPS = 2
"""After these, the solver is not asked again, so a hard workflow is refused quickly."""
_SMALL_CONTEXT = 64
_NEIGHBOURS = 24


class Prover:
    """Decides whether a formula can hold in a context, reusing work between claims."""

    def __init__(self) -> None:
        self._literals: list[Formula] = []
        self._places: dict[Formula, int] = {}
        self._implied: dict[Formula, int] = {TRUE: 0, FALSE: 0}
        self._mentions: dict[Formula, int] = {}
        self._indexed = 0
        self._answers: dict[tuple[Formula, Formula], bool] = {}
        self._give_ups: list[str] = []

    def follows(self, context: Formula, formula: Formula) -> bool:
        """Say whether the context implies the formula by its shape alone."""
        return formula is TRUE or self._holds(self.implied(context), formula)

    def possible(self, context: Formula, event: Formula) -> bool:
        """Tell whether the event may happen here. False is a proof. Raises `Undecided`."""
        if (context, event) not in self._answers:
            self._answers[context, event] = self._possible(context, event)
        return self._answers[context, event]

    def consistent(self, context: Formula, earlier: Iterable[Formula]) -> bool:
        """Say whether the literals that a context adds to consistent ones agree with their
        neighbours.
        """
        if context is FALSE:
            return False
        added = known = self.implied(context)
        for each in earlier:
            added &= ~self.implied(each)
        claims = [each for each in self._newest(added) if each.op != "and"]
        return not claims or self._decide(self._nearby(known, claims))

    def clashes(self, members: dict[int, Formula]) -> dict[int, int]:
        """Map each member's bit to the bits of the others that it contradicts by shape alone.

        They imply a literal and its negation, or two cases of one variable.
        """
        common = reduce(and_, map(self.implied, members.values()), -1)
        own = {
            bit: list(islice(self._newest(self.implied(formula) & ~common), _SMALL_CONTEXT))
            for bit, formula in members.items()
        }
        holders: dict[Formula, int] = defaultdict(int)
        cases: dict[Formula, int] = defaultdict(int)
        for bit, literals in own.items():
            for literal in literals:
                holders[literal] |= bit
                if _is_case(literal):
                    cases[literal.args[0]] |= bit

        def against(literal: Formula) -> int:
            other_cases = cases[literal.args[0]] & ~holders[literal] if _is_case(literal) else 0
            return holders[~literal] | other_cases

        return {bit: reduce(or_, map(against, each), 0) & ~bit for bit, each in own.items()}

    def exclusive(self, one: Formula, other: Formula) -> bool:
        """Say whether the neighbouring literals show that two formulas never hold together."""
        mine, theirs = self.implied(one), self.implied(other)
        apart = [each for each in self._newest(mine ^ theirs) if each.op != "and"]
        return not self._decide(self._nearby(mine | theirs, apart))

    def concerns(self, formula: Formula, within: Formula) -> list[Variable]:
        """List the variables of the literals that a formula adds to another."""
        added = self._newest(self.implied(formula) & ~self.implied(within))
        return [each for literal in added for each in _nearest_variables(literal)]

    def solve(self, query: SatQuery) -> smt.Solution | None:
        if len(self._give_ups) >= MAX_GIVE_UPS:
            raise Undecided(f"{self._give_ups[0]} for other claims, and was not asked again")
        try:
            return smt.solve(query)
        except smt.NoSolver:
            raise
        except Undecided as reason:
            self._give_ups.append(str(reason))
            raise

    def implied(self, root: Formula) -> int:
        stack = [root]
        while stack:
            if (formula := stack.pop()) in self._implied:
                continue
            is_disjunction = formula.op == "not" and formula.args[0].op == "and"
            parts = formula.args if formula.op == "and" else ()
            parts = tuple(~each for each in formula.args[0].args) if is_disjunction else parts
            if missing := [each for each in parts if each not in self._implied]:
                stack += [formula, *missing]
                continue
            bits = -1 if is_disjunction else 0
            for each in parts:
                bits = bits & self._implied[each] if is_disjunction else bits | self._implied[each]
            self._places[formula] = len(self._literals)
            self._implied[formula] = bits | 1 << len(self._literals)
            self._literals.append(formula)
        return self._implied[root]

    def _possible(self, context: Formula, event: Formula) -> bool:
        if FALSE in (context, event) or self.follows(context, ~event):
            return False
        known = self.implied(context)
        if known.bit_count() > _SMALL_CONTEXT and not self._decide(self._nearby(known, [event])):
            return False
        return self._decide(SatQuery().add(event, context))

    def _decide(self, query: SatQuery) -> bool:
        answer = tableau.decide(query)
        return self.solve(query) is not None if answer is None else answer

    def _nearby(self, known: int, claims: list[Formula]) -> SatQuery:
        """Build a query from the claims and the newest literals that share their variables."""

        def given(formula: Formula) -> bool | None:
            if self._holds(known, formula):
                return True
            negation = formula.built_on.get("not")
            return False if negation and self._holds(known, negation) else None

        self._index(known)
        query = SatQuery(given).add(*claims)
        unused, room, seen = known, _NEIGHBOURS, 0
        while room and seen < len(query.variables):
            related = 0
            for variable in query.variables[seen:]:
                related |= self._mentions.get(variable, 0)
            seen = len(query.variables)
            nearest = list(islice(self._newest(related & unused), room))
            query.add(*nearest)
            unused, room = unused & ~related, room - len(nearest)
        return query

    def _index(self, known: int) -> None:
        for literal in self._newest(known & ~self._indexed):
            bit = 1 << self._places[literal]
            for variable in _nearest_variables(literal):
                self._mentions[variable] = self._mentions.get(variable, 0) | bit
        self._indexed |= known

    def _holds(self, known: int, formula: Formula) -> bool:
        place = self._places.get(formula)
        return place is not None and known >> place & 1 == 1

    def _newest(self, bits: int) -> Iterator[Formula]:
        return map(self._literals.__getitem__, places(bits))


def _is_case(literal: Formula) -> bool:
    return literal.op == "=" and literal.args[1].op == "const"


def _nearest_variables(literal: Formula) -> Iterator[Variable]:
    """Yield a literal's nearest variables.

    A conjunction has none, as its parts are literals too.
    """
    nearest = [] if literal.op == "and" else [literal]
    for formula in islice(nearest, _NEIGHBOURS):  # Breadth first, since the list grows.
        nearest += formula.args
        if isinstance(formula, Variable):
            yield formula
