"""Classifies a provider's HTTP error as one request's fault, or as every request's."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

Meaning = Literal[
    "too_long", "filtered", "bad_key", "no_credit", "no_model", "bad_form", "busy", "broken"
]

_TOO_LONG = re.compile(
    r"context[ _]?(length|size|window|limit)|(prompt|input) is too long|too many tokens", re.I
)
_FILTERED = re.compile(r"content[ _]?(filter|policy|management)|moderation", re.I)
_BAD_KEY = re.compile(r"(invalid|incorrect|missing)[ _]api[ _]key|api[ _]key.{0,8}valid", re.I)
_NO_CREDIT = re.compile(r"insufficient_quota|credit balance|reached your .{0,30}usage limit", re.I)
_NO_MODEL = re.compile(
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
        if status == 413 or (status in (400, 422, 500) and _TOO_LONG.search(said)):
            return "too_long"
        if status in (400, 403) and _FILTERED.search(said):
            return "filtered"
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
            error = json.loads(self.said)["error"]
            return str(error["message"] if isinstance(error, dict) else error)
        return self.said

    def names(self, setting: str) -> bool:
        return re.search(rf"\b{re.escape(setting)}\b", self.said) is not None
