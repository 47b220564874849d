"""Works out which nodes of a graph precede which."""

from collections.abc import Iterable

from lattice.lir.nodes import Graph
from lattice.verify.bits import places


class Ancestry:
    """Answers which nodes precede which. Each node's ancestors are the bits of an integer."""

    def __init__(self, graph: Graph) -> None:
        self._ids = [node.id for node in graph.nodes]
        self.bits = {name: 1 << place for place, name in enumerate(self._ids)}
        self._ancestors: dict[str, int] = {}
        for name in self._ids:
            self._ancestors[name] = 0
            for source in graph.incoming[name]:
                self._ancestors[name] |= self._ancestors[source] | self.bits[source]

    def precedes(self, earlier: str, later: str) -> bool:
        return self._ancestors[later] & self.bits.get(earlier, 0) != 0

    def ancestors(self, name: str) -> int:
        return self._ancestors[name]

    def group(self, names: Iterable[str]) -> int:
        return sum(self.bits[name] for name in names)

    def before(self, name: str, group: int) -> list[str]:
        """List the members of the group that are ancestors of the node."""
        return self.members(group & self._ancestors[name])

    def beside(self, name: str, group: int) -> int:
        """Return the members that stand earlier in the graph but may end after the node."""
        return group & (self.bits[name] - 1) & ~self._ancestors[name]

    def concurrent(self, name: str, group: int) -> list[str]:
        """List the members that are neither before nor after the node."""
        others = self.members(group & ~self._ancestors[name] & ~self.bits[name])
        return [each for each in others if not self.precedes(name, each)]

    def members(self, group: int) -> list[str]:
        return [self._ids[place] for place in places(group)][::-1]
