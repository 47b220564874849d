"""Turns messages into the tokens of a model's chat format.

The chat template sees only a placeholder for each message, so it alone can give control tokens. A
message is tokenised together with the template's plain text around it, as it was in training.
"""

import re
import secrets
from collections.abc import Sequence
from itertools import groupby
from typing import TypeAlias

from lattice.contracts.models import Message
from lattice.lir.errors import ConfigError
from lattice.models.local.server import LlamaServer, VocabularyToken

Frame: TypeAlias = list[int | str]
"""What a template puts before, between or after messages: control tokens and plain text."""

_OPEN_THOUGHT = re.compile(
    r"([<\[])([\w:]*(?:think|thought|reasoning)\w*[>\]])\s*\Z", re.IGNORECASE
)


class ChatFormat:
    """One model's chat template and tokenizer."""

    def __init__(self, server: LlamaServer) -> None:
        self._server = server
        self._frames: dict[tuple[str, ...], list[Frame]] = {}

    async def prompt_tokens(
        self, messages: Sequence[Message], *, is_open: bool = False
    ) -> list[int]:
        """Return a prompt's tokens, up to the answer or, if open, to the last message's end."""
        roles = tuple(each.role for each in messages)
        if roles not in self._frames:
            self._frames[roles] = await self._frames_around(roles)
        opening, *frames = self._frames[roles]
        frames[-1] = [] if is_open else frames[-1]
        parts = list(opening)
        for message, frame in zip(messages, frames, strict=True):
            parts += [message.content, *frame]
        tokens: list[int] = []
        for is_text, run in groupby(parts, lambda part: isinstance(part, str)):
            if is_text:
                tokens += [each.id for each in await self._server.tokenize("".join(map(str, run)))]
            else:
                tokens += map(int, run)
        return tokens

    async def reply_tokens(self, text: str) -> Sequence[VocabularyToken]:
        """Return tokens that spell exactly this text."""
        if not await self._adds_space():
            return await self._server.tokenize(text)
        # The space goes to a line break, which such vocabularies never join to what follows.
        lead = await self._server.tokenize("\n")
        return (await self._server.tokenize(f"\n{text}"))[len(lead) :]

    async def _adds_space(self) -> bool:
        """Say whether the tokenizer puts a space before a text, as SentencePiece may."""
        return (await self._server.tokenize("a"))[0].text.startswith(b" ")

    async def _frames_around(self, roles: Sequence[str]) -> list[Frame]:
        *texts, opening = await self._template_around(roles)
        texts.append(await self._before_the_answer(opening))
        first, *rest = [await self._frame(text) for text in texts]
        start: Frame = [*await self._server.start_tokens()]
        return [first if first[:1] == start else start + first, *rest]

    async def _template_around(self, roles: Sequence[str]) -> list[str]:
        hole = secrets.token_hex(8)
        texts = (await self._server.apply_template(roles, hole)).split(hole)
        if len(texts) != len(roles) + 1:
            raise ConfigError(
                "the model's chat template drops or repeats messages",
                fix="use an instruction-tuned model",
            )
        return texts

    async def _before_the_answer(self, opening: str) -> str:
        """Extend the opening of the model's turn past the thoughts that it would begin with."""
        if thought := _OPEN_THOUGHT.search(opening):
            return f"{opening}\n{thought[1]}/{thought[2]}\n\n"
        # Some templates name the answer's channel only in earlier turns.
        earlier = (await self._template_around(("user", "assistant", "user")))[1].rstrip(" ")
        return earlier if earlier.startswith(opening) else opening

    async def _frame(self, text: str) -> Frame:
        tokens = await self._server.tokenize(text, with_control_tokens=True)
        marked = [(each, await self._is_control(each)) for each in tokens]
        frame: Frame = []
        for is_control, run in groupby(marked, lambda each: each[1]):
            if is_control:
                frame += [token.id for token, _ in run]
            else:
                plain = b"".join(token.text for token, _ in run).decode(errors="replace")
                frame.append(plain.removeprefix(" " * await self._adds_space()))
        return frame

    async def _is_control(self, token: VocabularyToken) -> bool:
        """Say whether a token's spelling gives that token only where control tokens are read."""
        text = token.text.decode(errors="replace")
        if await self._server.tokenize(text, with_control_tokens=True) != (token,):
            return False
        return await self._server.tokenize(text) != (token,)
