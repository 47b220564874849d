"""Access control: the tokens, and the hosts and origins that a request may name."""

import hashlib
import hmac
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from starlette.datastructures import Headers

from lattice.lir.errors import ConfigError
from lattice.runtime.people.assignees import Reviewer
from lattice.server.api.errors import Refusal, log
from lattice.service.people import Directory

Role = Literal["admin", "reviewer"]

LOOPBACK = frozenset({"localhost", "127.0.0.1", "[::1]"})

_HOST = re.compile(r"(?P<name>\[[0-9a-f:.]+\]|[a-z0-9._-]+)(:\d{1,5})?")
_TOKEN = re.compile(r"[!-~]+")
_FOR_REVIEWERS = re.compile(r"/api/(session|inbox(/.*)?)")
"""All else is closed to them, so a new route is too."""


@dataclass(frozen=True)
class Identity:
    """Whose token a request carries. A named person has a reviewer's role."""

    role: Role
    reviewer: Reviewer
    """With a shared token it has no name, and so opens no assigned question."""

    @property
    def person(self) -> str | None:
        return self.reviewer.name


class Access:
    """Checks a request's host and origin, and identifies the holder of its token."""

    def __init__(
        self, token: str, reviewer_token: str | None = None, hosts: Iterable[str] = ()
    ) -> None:
        """`hosts` are the server's host names, besides those of the loopback."""
        self._digests: dict[Role, bytes] = {"admin": _stored(token, "LATTICE_TOKEN")}
        if reviewer_token:
            if reviewer_token == token:
                problem = "LATTICE_REVIEWER_TOKEN is the same as LATTICE_TOKEN"
                raise ConfigError(problem, fix="give reviewers a token of their own")
            self._digests["reviewer"] = _stored(reviewer_token, "LATTICE_REVIEWER_TOKEN")
        self._hosts = {_name_in(host) for host in hosts}

    def require_our_host(self, headers: Headers) -> None:
        """Refuse a request for another host.

        A page that has pointed its own name at this address still sends that name.
        """
        host = headers.get("host", "").lower()
        named = _HOST.fullmatch(host)
        if not named or named["name"] not in LOOPBACK | self._hosts:
            problem = f"this server does not go by the name `{host}`"
            raise Refusal(403, "bad_host", problem, fix="start it with --allow-host NAME")

    def require_our_origin(self, headers: Headers) -> None:
        """Refuse a request from another origin.

        Another port of the loopback is another program, so it is another origin.
        """
        if (origin := headers.get("origin")) is None:
            return
        scheme, _, host = origin.lower().partition("://")
        # A proxy may have rewritten Host, but then the page is at one of the allowed names.
        is_ours = host == headers["host"].lower() or host in self._hosts - LOOPBACK
        if scheme not in ("http", "https") or not is_ours:
            fix = "call it from a server, or from the Studio's own page"
            raise Refusal(403, "bad_origin", f"pages from {origin} may not call the API", fix=fix)

    def identify(self, headers: Headers, directory: Directory) -> Identity | None:
        """Identify a request. Nothing is cached, so a revoked token stops working at once."""
        scheme, _, token = headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            return None
        given = _digest(token := token.strip())
        for role, each in self._digests.items():
            if hmac.compare_digest(given, each):
                return Identity(role, Reviewer())
        if (person := directory.holder_of(token)) is None:
            return None
        try:
            people = directory.current()
        except ConfigError as error:  # Its text is for the operator.
            log.error("%s", error)
            problem = "the server cannot read its list of people"
            raise Refusal(503, "bad_config", problem, fix="tell whoever runs it") from None
        return Identity("reviewer", Reviewer(person, people)) if person in people else None


def require_right(role: Role | None, path: str) -> None:
    if role is None:
        fix = "send `Authorization: Bearer TOKEN`, with your own or the server's LATTICE_TOKEN"
        raise Refusal(401, "unauthorized", "the token is missing or wrong", fix=fix)
    if role == "reviewer" and not _FOR_REVIEWERS.fullmatch(path):
        problem = "a reviewer's token can only read and answer the inbox"
        raise Refusal(403, "forbidden", problem, fix="use LATTICE_TOKEN")


def _digest(token: str) -> bytes:
    """Hash a token, so that comparing two does not reveal its length."""
    return hashlib.sha256(token.encode()).digest()


def _stored(token: str, variable: str) -> bytes:
    if not _TOKEN.fullmatch(token):
        fix = "use letters, digits and punctuation, with no spaces"
        raise ConfigError(f"{variable} cannot be sent in an HTTP header", fix=fix)
    return _digest(token)


def _name_in(host: str) -> str:
    named = _HOST.fullmatch(host.lower())
    if not named or named["name"] != host.lower():
        fix = "give a name or an address, with no scheme, port or wildcard"
        raise ConfigError(f"`{host}` is not a host's name", fix=fix)
    return named["name"]
