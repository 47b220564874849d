"""The `[notify]` section of lattice.toml, and the addresses that it and `[people]` give."""

import re
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Annotated
from urllib.parse import quote

from pydantic import BeforeValidator, Field

from lattice.contracts.tools import NotSetUp
from lattice.lir.durations import as_seconds
from lattice.lir.errors import ConfigError
from lattice.runtime.settings import Settings, Strings
from lattice.runtime.setup.people_settings import PersonSettings, people_in
from lattice.tools.environment import expanded

REVIEWERS, OPERATORS = "(reviewers)", "(operators)"
"""They own addresses as people do. No person can have such a name."""

SHAPES = {
    "link": 'write where people reach the Studio, such as "https://lattice.example.com"',
    "smtp": 'write "${NAME}", or an Apprise URL that begins with mailtos://',
}

_MAIL_ADDRESS = re.compile(r"[^\s@:/,;<>]+@[^\s@:/,;<>]+")
_LOGIN = re.compile(r"(?<=://)[^/@]*@")

_Seconds = Annotated[float, BeforeValidator(as_seconds), Field(ge=0, allow_inf_nan=False)]


class NotifySettings(Settings):
    """Who is told of what is nobody's own, and how often."""

    link: str | None = Field(default=None, pattern=r"^https?://[^\s@?#()]+$")
    smtp: str | None = Field(default=None, pattern=r"^(mailtos?://|\$\{)", repr=False)
    reviewers: Strings = ()
    operators: Strings = ()
    gather: _Seconds = 3
    digest: _Seconds = 600
    failing_for: _Seconds = 60


class AddressBook:
    """Names each address as a destination, such as `lead` or `lead #2`, and gives its URL."""

    def __init__(self, settings: NotifySettings, people: Mapping[str, PersonSettings]) -> None:
        self.settings, self.people = settings, people_in(people)
        owned = {name: each.notify for name, each in people.items()}

        def addresses_of(entry: str) -> list[str]:
            members = sorted(self.people.members(entry))
            return [each for name in members for each in owned[name]] if members else [entry]

        for owner, entries in (REVIEWERS, settings.reviewers), (OPERATORS, settings.operators):
            owned[owner] = tuple(each for entry in entries for each in addresses_of(entry))
        self._names = {
            owner: {_numbered(owner, at): each for at, each in enumerate(dict.fromkeys(addresses))}
            for owner, addresses in owned.items()
        }
        self.addresses = {name: each for own in self._names.values() for name, each in own.items()}
        """By destination, as they are written."""

    def destinations(self, owners: Iterable[str]) -> list[str]:
        """Return these owners' destinations. A channel that several share is there once."""
        found: dict[str, str] = {}
        for owner in sorted(owners):
            for name, address in self._names.get(owner, {}).items():
                found.setdefault(address, name)
        return list(found.values())

    def without_address(self) -> list[str]:
        return [owner for owner, own in self._names.items() if not own]

    def url_of(self, name: str) -> str:
        """Return a destination's Apprise URL, with the environment's values in it."""
        address = _with_variables(self.addresses[name])
        if not _MAIL_ADDRESS.fullmatch(address):
            return address
        if self.settings.smtp is None:
            fix = 'add smtp = "${NAME}" under [notify], and set NAME to a mailtos:// URL'
            raise ConfigError("it is a mail address, and no mail server is set", fix=fix)
        server = _with_variables(self.settings.smtp)
        return f"{server}{'&' if '?' in server else '?'}to={quote(address, safe='')}"


def _numbered(owner: str, place: int) -> str:
    return f"{owner} #{place + 1}" if place else owner


def _with_variables(written: str) -> str:
    escape = partial(quote, safe="")  # A password may hold an @ or a slash.
    try:
        return expanded(_LOGIN.sub(lambda found: expanded(found[0], "it", escape), written), "it")
    except NotSetUp as error:
        raise ConfigError(error.message, fix="set it, and start the server again") from None
