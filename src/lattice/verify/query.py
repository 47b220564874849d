"""A satisfiability query: can these claims all hold?"""

from collections import deque
from collections.abc import Callable, Iterable

from lattice.verify.logic import Formula, Variable, operands_first


class SatQuery:
    """The claims, all that they are built from, and the facts about their variables.

    `given` says what is already known of a formula. A known conjunction is pinned to its value
    and not opened, which keeps a question about one step of a long workflow small.
    """

    def __init__(self, given: Callable[[Formula], bool | None] = lambda formula: None) -> None:
        self.claims: list[Formula] = []
        self.formulas: dict[Formula, None] = {}
        """Each comes after its operands."""
        self.variables: list[Variable] = []
        self.pinned: dict[Formula, bool] = {}
        self._given = given

    def add(self, *claims: Formula) -> "SatQuery":
        waiting = deque(claims)
        while waiting:
            self.claims.append(claim := waiting.popleft())
            waiting += self._open(claim.args[0] if claim.op == "not" else claim)
            self.formulas[claim] = None
        return self

    def _open(self, root: Formula) -> Iterable[Formula]:
        def is_done(formula: Formula) -> bool:
            if formula in self.formulas:
                return True
            if formula.op != "and" or formula is root or (known := self._given(formula)) is None:
                return False
            self.pinned[formula] = known
            return True

        for formula in operands_first(root, is_done):
            self.formulas[formula] = None
            is_atom = formula is not root and formula.op not in ("and", "not")
            if is_atom and (known := self._given(formula)) is not None:
                self.claims.append(formula if known else ~formula)
                self.formulas[self.claims[-1]] = None
            if isinstance(formula, Variable):
                self.variables.append(formula)
                yield from formula.facts()
