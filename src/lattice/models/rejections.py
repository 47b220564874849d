"""Classifies a provider's HTTP error as one request's fault, or as every request's."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from lattice.util.patterns import lazy_pattern
from lattice.util.retry_after import retry_after

Meaning = Literal[
    "too_long",
    "truncated",
    "filtered",
    "blocked",
    "bad_key",
    "no_credit",
    "no_model",
    "bad_form",
    "busy",
    "broken",
]

_TOO_LONG = lazy_pattern(
    r"context[ _]?(length|size|window|limit)|(prompt|input) is too long|too many tokens", re.I
)
_TRUNCATED = lazy_pattern(r"could not finish the message|output limit was reached", re.I)
_PAGE = lazy_pattern(r"<!doctype|<html", re.I)
_FIREWALL = lazy_pattern(r"firewall|cloudflare|\bip\b|country|region|virtual network", re.I)
_ABOUT_KEY = lazy_pattern(r"key|token|auth|credential|permission|access to", re.I)
_RETRY_DELAY = lazy_pattern(r"retryDelay\W+(\d+(?:\.\d+)?)s")
_FILTERED = lazy_pattern(r"content[ _]?(filter|policy|management)|moderation", re.I)
_BAD_KEY = lazy_pattern(r"(invalid|incorrect|missing)[ _]api[ _]key|api[ _]key.{0,8}valid", re.I)
_NO_CREDIT = lazy_pattern(
    r"insufficient_quota|credit balance|reached your .{0,30}usage limit", re.I
)
_NO_MODEL = lazy_pattern(
    r"model_not_found|(invalid|unknown|not a valid) model|\bmodel \S+ (not found|does not exist)",
    re.I,
)


@dataclass
class Rejection(Exception):
    """A provider's HTTP error. `said` may quote a secret, so it is masked before it is shown."""

    status: int
    said: str
    headers: Mapping[str, str]

    @property
    def meaning(self) -> Meaning:
        status, said = self.status, self.said
        if status == 400 and _TRUNCATED.search(said):
            return "truncated"
        if status == 413 or (status in (400, 422, 500) and _TOO_LONG.search(said)):
            return "too_long"
        if status in (400, 403) and _FILTERED.search(said):
            return "filtered"
        if status == 407 or (status == 403 and not self._is_about_key):
            return "blocked"
        if status in (401, 403) or (status == 400 and _BAD_KEY.search(said)):
            return "bad_key"
        if status == 402 or _NO_CREDIT.search(said):
            return "no_credit"
        if status < 400 or status in (404, 405) or (status == 400 and _NO_MODEL.search(said)):
            return "no_model"
        if status in (400, 422):
            return "bad_form"
        return "busy" if status in (429, 529) else "broken"

    @property
    def detail(self) -> str:
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            body = json.loads(self.said)
            error = (body[0] if isinstance(body, list) else body)["error"]  # Gemini sends a list.
            return str(error["message"] if isinstance(error, dict) else error)
        return "a web page" if _PAGE.search(self.said) else self.said

    @property
    def wait(self) -> float | None:
        """The seconds to wait, from the headers or, as Gemini gives them, from the body."""
        delay = _RETRY_DELAY.search(self.said)
        return retry_after({"retry-after": delay[1]} if delay else self.headers)

    def names(self, setting: str) -> bool:
        return re.search(rf"\b{re.escape(setting)}\b", self.said, re.I) is not None

    @property
    def is_about_thinking(self) -> bool:
        """Whether it refuses a request's thinking setting, and not a field of its schema."""
        is_named = re.search(r"think|reasoning", self.said, re.I) and "schema" not in self.said
        return self.status in (400, 422, 500) and bool(is_named)

    @property
    def _is_about_key(self) -> bool:
        is_firewall = _PAGE.search(self.said) or _FIREWALL.search(self.said)
        return not is_firewall and _ABOUT_KEY.search(self.said) is not None
