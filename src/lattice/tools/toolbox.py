"""All the tools of one configuration, by name."""

from collections.abc import Callable, Iterator, Mapping

from lattice.contracts.tools import BoundTool
from lattice.lir.program import Signature

Listing = Callable[[], Mapping[str, BoundTool]]


class Toolbox(Mapping[str, BoundTool]):
    """The tools by name. Looking up `server.tool` starts that server, and iterating starts none."""

    def __init__(self, tools: Mapping[str, BoundTool], servers: Mapping[str, Listing]) -> None:
        self.servers = frozenset(servers)
        self._tools = dict(tools)
        self._unlisted = dict(servers)

    @property
    def unlisted(self) -> frozenset[str]:
        """The servers that have not yet been asked for their tools."""
        return frozenset(self._unlisted)

    def __getitem__(self, name: str) -> BoundTool:
        server, dot, _ = name.partition(".")
        if name not in self._tools and dot and server in self._unlisted:
            listed = {f"{server}.{each}": tool for each, tool in self._unlisted[server]().items()}
            self._tools = listed | self._tools
            del self._unlisted[server]
        return self._tools[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._tools)

    def __len__(self) -> int:
        return len(self._tools)

    async def aclose(self) -> None:
        """Close connections and stop servers. A later call opens them again."""
        for tool in self._tools.values():
            if close := getattr(tool, "aclose", None):
                await close()


class Signatures(Mapping[str, Signature]):
    """A lazy view of the tools' signatures, for the compiler."""

    def __init__(self, tools: Mapping[str, BoundTool]) -> None:
        self._tools = tools

    def __getitem__(self, name: str) -> Signature:
        return self._tools[name].signature

    def __iter__(self) -> Iterator[str]:
        return iter(self._tools)

    def __len__(self) -> int:
        return len(self._tools)
