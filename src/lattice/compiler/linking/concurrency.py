"""Whether a node that is neither before nor after a guarded one may run in the same scope.

No result depends on scheduling, so a guard cannot ask whether such a node has begun. It asks
instead whether the edges that lead there may be taken, as far as its own ancestors tell.
"""

from dataclasses import dataclass, field
from itertools import islice

from lattice.compiler.linking.provenance import NO, YES, Place, all_of, any_of, ended
from lattice.lir import nodes
from lattice.lir.expressions import terms
from lattice.lir.expressions.terms import Apply, Const, Term

_MAX_TERMS = 400


@dataclass
class Branches:
    """The branches of one graph, as a guard sees them from inside the node `holder`."""

    place: Place
    holder: str
    up: int
    """How far out from the guard this graph is."""
    _may_run: dict[str, Term] = field(default_factory=dict)

    def may_run(self, name: str) -> Term:
        """Return a term that is true in every run in which the node starts."""
        ancestry = self.place.ancestry
        unknown = sorted(
            ancestry.members(ancestry.ancestors(name) & ~ancestry.ancestors(self.holder)),
            key=ancestry.bits.__getitem__,
        )
        for each in [*unknown, name]:
            if each not in self._may_run:
                self._may_run[each] = self._reached(self.place.graph.by_id[each])
        return self._may_run[name]

    def _is_known(self, name: str) -> bool:
        return self.place.ancestry.precedes(name, self.holder)

    def _reached(self, node: nodes.Node) -> Term:
        sources = self.place.graph.incoming[node.id].values()
        taken = [any_of(map(self._taken, twins)) for twins in sources]
        found = any_of(taken) if taken and node.join == "any" else all_of(taken)
        return YES if next(islice(terms.walk(found), _MAX_TERMS, None), None) else found

    def _taken(self, edge: nodes.Edge) -> Term:
        if self._is_known(edge.source):
            left = any_of(ended(edge.source, self.up, each) for each in edge.outcomes)
        else:
            left = self._may_run[edge.source]
        if edge.when is None or not all(map(self._is_readable, terms.walk(edge.when.term))):
            return left
        return all_of(
            (left, Apply(function="??", items=(terms.moved_out(edge.when.term, self.up), NO)))
        )

    def _is_readable(self, term: Term) -> bool:
        if isinstance(term, terms.Slot) and term.up == 0:
            return all(map(self._is_known, term.writers))
        return not isinstance(term, terms.NodeFact) or term.up > 0 or self._is_known(term.node)


def has_other_items(node: nodes.Map, up: int) -> Term:
    """Return a term, for a guard `up` scopes inside the MAP's body, for "this is not alone"."""
    if node.max_items < 2:
        return NO
    count = Apply(function="len", items=(terms.moved_out(node.over.term, up + 1),))
    return Apply(function=">", items=(count, Const(value=1)))
