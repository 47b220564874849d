"""The people of a project and their groups, as plain data."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from lattice.lir.errors import suggest


@dataclass(frozen=True)
class People:
    """Says whom a name stands for. People and groups share one set of names."""

    listed: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """Each person, with their groups."""

    def __contains__(self, person: object) -> bool:
        return person in self.groups

    @cached_property
    def groups(self) -> dict[str, tuple[str, ...]]:
        """Return each person's groups."""
        return dict(self.listed)

    @property
    def names(self) -> list[str]:
        """List the groups, and then the people."""
        return sorted(self._members, key=lambda name: (name in self, name))

    def names_of(self, person: str | None) -> tuple[str, ...]:
        """Return a person's own name and their groups, or nothing for anyone who is not listed."""
        return (person, *self.groups[person]) if person and person in self else ()

    def members(self, name: str, among: Iterable[str] = ()) -> frozenset[str]:
        """Return the people whom a name stands for, and who are also in every group of `among`."""
        return self._members.get(name, frozenset()).intersection(*map(self.members, among))

    def within(self, group: str) -> tuple[str, ...]:
        """List the names that stand only for members of a group, including its own."""
        everyone = self.members(group)
        return tuple(sorted(name for name, each in self._members.items() if each <= everyone))

    def fix_for(self, unknown: str) -> str:
        """Say what to do about a name that stands for nobody."""
        if self.listed:
            return suggest(unknown, self._members)
        return 'name people under [people] in lattice.toml, as `lead = { groups = ["finance"] }`'

    @cached_property
    def _members(self) -> dict[str, frozenset[str]]:
        members = defaultdict(set)
        for person in self.groups:
            for name in self.names_of(person):
                members[name].add(person)
        return {name: frozenset(each) for name, each in members.items()}
