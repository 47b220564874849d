"""The `[people]` section of lattice.toml."""

import re
from collections.abc import Mapping
from typing import Annotated

from pydantic import AfterValidator

from lattice.lir.people import People
from lattice.runtime.settings import Settings, Strings

_NAME = re.compile(r"\w([\w .@+'-]{0,98}[\w.])?")
_RESERVED = ("admin", "reviewer")
"""Answers that come with the shared tokens are recorded under these names."""


class PersonSettings(Settings):
    """One person who answers questions."""

    groups: Strings = ()
    notify: Strings = ()
    """Where they are told of a question: Apprise URLs, or mail addresses."""


def people_in(section: Mapping[str, PersonSettings]) -> People:
    """Return the section's names and groups, without the addresses."""
    return People(tuple((name, tuple(dict.fromkeys(p.groups))) for name, p in section.items()))


def _with_valid_names(section: dict[str, PersonSettings]) -> dict[str, PersonSettings]:
    groups = dict.fromkeys(group for person in section.values() for group in person.groups)
    for name in (*section, *groups):
        if not _NAME.fullmatch(name):
            raise ValueError(
                f"`{name[:100]}` cannot be a name; use up to 100 letters, digits, spaces and ._@+'-"
            )
        if name in section and name in groups:
            raise ValueError(f"`{name}` is both a person and a group; rename one")
        if name in section and name in _RESERVED:
            raise ValueError(f"`{name}` is the name of a shared token; choose another")
    return section


PeopleSection = Annotated[dict[str, PersonSettings], AfterValidator(_with_valid_names)]
