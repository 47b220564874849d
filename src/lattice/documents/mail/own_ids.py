"""The Message-ID of a mail that Lattice sends, which a reply brings back.

It names the run that sent the mail, and holds a tag for each address or domain that may answer.
The whole id is also the key of the reply's event, so one with a forged tag matches no wait.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from lattice.lir.values import digest

REPLY_EVENT = "reply"

_OWN_ID = re.compile(r"<lattice\.([\w-]*)\.([0-9a-f]{20})\.((?:[0-9a-f]{10})*)@([^<>\s]+)>")
_TAG = 10


@dataclass(frozen=True, slots=True)
class OwnId:
    """A Message-ID that Lattice made. `str` gives it as it stands in a header."""

    run_id: str
    token: str
    tags: str
    domain: str

    @classmethod
    def new(cls, run_id: str, call: str, sender: str, answerers: Iterable[str]) -> Self:
        """Make the id of one call's mail. An answerer is an address, or `@` and a domain."""
        token = digest([call, sender])[:20]
        tags = "".join(sorted({_tag(token, each) for each in answerers}))
        return cls(run_id, token, tags, sender.rpartition("@")[2])

    @classmethod
    def parse(cls, message_id: str) -> Self | None:
        found = _OWN_ID.fullmatch(message_id)
        return cls(*found.groups()) if found else None

    def __str__(self) -> str:
        return f"<lattice.{self.run_id}.{self.token}.{self.tags}@{self.domain}>"

    def may_be_answered_by(self, address: str) -> bool:
        tags = {self.tags[at : at + _TAG] for at in range(0, len(self.tags), _TAG)}
        names = (address, "@" + address.rpartition("@")[2])
        return any(_tag(self.token, each) in tags for each in names)


def _tag(token: str, answerer: str) -> str:
    return digest([token, answerer.lower()])[:_TAG]
