"""Which nodes come before which."""

from collections.abc import Iterable

from lattice.lir.nodes import Graph


class Ancestry:
    """Each node's ancestors are the bits of an integer."""

    def __init__(self, graph: Graph) -> None:
        self._ids = [node.id for node in graph.nodes]
        self._bits = {name: 1 << place for place, name in enumerate(self._ids)}
        self._ancestors: dict[str, int] = {}
        for name in self._ids:
            self._ancestors[name] = 0
            for source in graph.incoming[name]:
                self._ancestors[name] |= self._ancestors[source] | self._bits[source]

    def precedes(self, earlier: str, later: str) -> bool:
        return self._ancestors[later] & self._bits.get(earlier, 0) != 0

    def group(self, names: Iterable[str]) -> int:
        return sum(self._bits[name] for name in names)

    def before(self, name: str, group: int) -> list[str]:
        """The group's ancestors of the node."""
        return self._members(group & self._ancestors[name])

    def beside(self, name: str, group: int) -> list[str]:
        """Those that stand earlier in the graph but may end after the node."""
        return self._members(group & (self._bits[name] - 1) & ~self._ancestors[name])

    def _members(self, group: int) -> list[str]:
        names = []
        while group:
            names.append(self._ids[place := group.bit_length() - 1])
            group ^= 1 << place
        return names[::-1]
