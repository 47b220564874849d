"""`ScriptedModel`, which gives the replies that a test sets."""

import inspect
import itertools
from collections import Counter
from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from typing import Any

from pydantic import BaseModel

from lattice.contracts.models import ModelProfile, ModelReply, ModelRequest
from lattice.lir.errors import ConfigError, suggest
from lattice.lir.values import as_text

_numbers = itertools.count(1)


class ScriptedModel:
    """Stands in for every model: `ScriptedModel({"intent": "refund"})`.

    Each node id has one reply, or a list that is used in order and whose last reply repeats. So
    an answer that is itself a list goes inside one: `[["billing", "urgent"]]`. A reply is:

    - text, sent as it is;
    - any other JSON value or a Pydantic model, as the node would write it;
    - a `ModelReply`, to set the confidence, usage or finish;
    - an exception to raise, such as `ModelError("unavailable", "down")`;
    - a function, plain or async, from the `ModelRequest` to any of these.

    It is free, and its confidence is 1. Two instances are two models unless they share a `name`.
    Given alone, as `models=`, it plays each class as a model of its own.
    """

    def __init__(self, script: Mapping[str, Any], *, name: str | None = None) -> None:
        self.profile = ModelProfile(name or f"scripted-{next(_numbers)}", usd_per_mtok=(0.0, 0.0))
        self.requests: list[ModelRequest] = []
        self._script = {
            node: list(replies) if isinstance(replies, list | tuple) and replies else [replies]
            for node, replies in script.items()
        }
        self._asked: Counter[str] = Counter()

    def _playing(self, model_class: str) -> "ScriptedModel":
        """Return a copy under another name, with the same script, so no escalation is skipped."""
        twin = copy(self)
        twin.profile = replace(self.profile, name=f"{self.profile.name} as {model_class}")
        return twin

    async def complete(self, request: ModelRequest) -> ModelReply:
        self.requests.append(request)
        reply = self._next_reply(request.node)
        if callable(reply) and not isinstance(reply, type):
            reply = reply(request)
        if inspect.isawaitable(reply):
            reply = await reply
        if isinstance(reply, BaseException | type):
            raise reply
        if isinstance(reply, ModelReply):
            return reply
        if isinstance(reply, BaseModel):
            reply = reply.model_dump(mode="json", by_alias=True)
        return ModelReply(as_text(reply), input_tokens=0, output_tokens=0, confidence=1.0)

    def _next_reply(self, node: str) -> Any:
        if node not in self._script:
            raise ConfigError(
                f"the ScriptedModel has no reply for the node `{node}`",
                fix=f"add one under that id; {suggest(node, self._script)}".removesuffix("; "),
            )
        replies = self._script[node]
        self._asked[node] += 1
        return replies[min(self._asked[node], len(replies)) - 1]
