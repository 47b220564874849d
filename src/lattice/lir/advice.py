"""Messages that name an option, which a command, a request and Python each spell differently."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self, SupportsIndex


@dataclass(frozen=True, slots=True)
class Option:
    """An option that a message mentions, by the name of its command-line flag."""

    name: str

    def __str__(self) -> str:
        return f"--{self.name}"


class Advice(str):
    """A message, fix or warning that keeps the options it mentions apart from its other words.

    As a string it spells them as flags. Another interface calls `spell_options`.
    """

    parts: tuple[str | Option, ...]

    def __new__(cls, *parts: str | Option) -> Self:
        advice = super().__new__(cls, "".join(map(str, parts)))
        advice.parts = parts
        return advice

    def replace(self, old: str, new: str, count: SupportsIndex = -1, /) -> "Advice":
        """Replace text in each part. The method of `str` would turn the options into flags."""
        parts = (p if isinstance(p, Option) else p.replace(old, new, count) for p in self.parts)
        return Advice(*parts)


def options_in(text: str) -> list[str]:
    """Return the names of the options that a message mentions."""
    names: list[str] = []
    for part in text.parts if isinstance(text, Advice) else ():
        names += [part.name] if isinstance(part, Option) else options_in(part)
    return list(dict.fromkeys(names))


def spell_options(text: str, spell: Callable[[str], str]) -> str:
    """Return the text with each option that it mentions written as `spell(name)`."""
    if not isinstance(text, Advice):
        return text
    return "".join(
        spell(part.name) if isinstance(part, Option) else spell_options(part, spell)
        for part in text.parts
    )
