"""Messages that name an option or a command, which each interface spells differently."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self, SupportsIndex


@dataclass(frozen=True, slots=True)
class Option:
    """An option that a message mentions, by the name of its command-line flag."""

    name: str

    def __str__(self) -> str:
        return f"--{self.name}"


@dataclass(frozen=True, slots=True)
class Command:
    """Words that name a command to type, with those that a page shows in their place."""

    typed: str
    plain: str = ""

    def __str__(self) -> str:
        return self.typed


class Advice(str):
    """A message, fix or warning that keeps its options and commands apart from its other words.

    As a string it reads as in a terminal. Another interface calls `spell_options`.
    """

    parts: tuple[str | Option | Command, ...]

    def __new__(cls, *parts: str | Option | Command) -> Self:
        advice = super().__new__(cls, "".join(map(str, parts)))
        advice.parts = parts
        return advice

    def replace(self, old: str, new: str, count: SupportsIndex = -1, /) -> "Advice":
        """Replace text in each part. The method of `str` would turn the options into flags."""
        parts = (p.replace(old, new, count) if isinstance(p, str) else p for p in self.parts)
        return Advice(*parts)


RESUME = Command("lattice resume", "resume")


def options_in(text: str) -> list[str]:
    """Return the names of the options that a message mentions."""
    names: list[str] = []
    for part in text.parts if isinstance(text, Advice) else ():
        if not isinstance(part, Command):
            names += [part.name] if isinstance(part, Option) else options_in(part)
    return list(dict.fromkeys(names))


def spell_options(text: str, spell: Callable[[str], str], *, commands: bool = True) -> str:
    """Return the text with each option written as `spell(name)`, and with or without commands."""

    def spelt(part: str | Option | Command) -> str:
        if isinstance(part, Command):
            return part.typed if commands else part.plain
        if isinstance(part, Option):
            return spell(part.name)
        return "".join(map(spelt, part.parts)) if isinstance(part, Advice) else part

    return spelt(text)


def by_command(typed: str, plain: str = "") -> Advice:
    """Return a message that names a command in a terminal, and reads as `plain` on a page."""
    return Advice(Command(typed, plain))
