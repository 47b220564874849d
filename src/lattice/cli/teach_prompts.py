"""Asks a person in a terminal about one row at a time."""

import os
from collections import deque

from lattice.cli.prompts import read_line
from lattice.cli.terminal import Terminal
from lattice.lir.errors import LatticeError, UsageError, suggest
from lattice.lir.nodes import AnyLlmNode, Choose, Classify, Extract
from lattice.lir.schema import without_null
from lattice.lir.values import Json, as_text, preview
from lattice.runtime.people.typed_answers import EMPTY
from lattice.runtime.wording import counted
from lattice.tables import Style, convert_cell, match_key
from lattice.tuning.teach.choosing import Question
from lattice.tuning.teach.teaching import Teaching

_SKIP, _BACK, _QUIT = "/s", "/b", "/q"
_ROUND = 10
"""The rows chosen at once for an extraction or a choice, whose heads are slow to refit."""


class _Command(Exception):
    """The person typed a command in place of an answer."""


async def ask_person(terminal: Terminal, teaching: Teaching) -> None:
    """Ask until the rows asked for are answered, none is left, or the person stops."""
    file, wanted = os.path.relpath(teaching.examples_file()), teaching.request.rows
    size = 1 if isinstance(teaching.node, Classify) else _ROUND
    terminal.note(f"Each answer is saved at once. {_SKIP} skips, {_BACK} goes back, {_QUIT} stops.")
    waiting, done = deque[Question](), list[Question]()
    while len(done) < wanted:
        waiting = waiting or deque(await teaching.next_questions(min(size, wanted - len(done))))
        if not waiting:
            terminal.note("No row is left to ask about.")
            break
        question = waiting.popleft()
        terminal.note(f"\n[{len(done) + 1}/{wanted}] {question.candidate.where}")
        terminal.note(question.candidate.text)
        try:
            _answer(terminal, teaching, question)
            done.append(question)
        except _Command as command:
            if command.args == (_QUIT,):
                break
            if command.args == (_BACK,):
                waiting.extendleft([question, *([done.pop()] if done else [])])
    terminal.say(f"{teaching.path}: learned {counted(teaching.added.total(), 'answer')}, in {file}")


def _answer(terminal: Terminal, teaching: Teaching, question: Question) -> None:
    """Ask until an answer has been recorded."""
    node = teaching.node
    keys = _keys(node, question)
    for key, guess in keys.items():
        about = question.candidate.options.get(as_text(guess))
        terminal.note(f"  {key}  {_shown(guess)}" + (f"  {preview(about, 70)}" if about else ""))
    while True:
        try:
            answer = _typed_answer(node, question, keys)
        except LatticeError as error:
            terminal.note(str(error))
            continue
        if not (refusals := teaching.record([(question, answer)])):
            return
        terminal.note(f"{refusals[0].message}. Answer again, or type {_SKIP}.")


def _keys(node: AnyLlmNode, question: Question) -> dict[str, Json]:
    """Give each guess a digit, or a letter where digits are answers themselves."""
    if not isinstance(node, Classify | Choose):
        return {}
    names = set(map(match_key, _names(node, question)))
    keys = "12345" if names.isdisjoint("12345") else [e for e in "abcdefghij" if e not in names]
    return dict(zip(keys, question.guesses, strict=False))


def _names(node: Classify | Choose, question: Question) -> dict[str, Json]:
    """Return each possible answer, by what is typed for it."""
    if isinstance(node, Classify):
        return {each.name: each.name for each in node.labels}
    ids = {key: item[node.id_field] for key, item in question.candidate.options.items()}
    return ids | ({EMPTY: None} if node.allow_none else {})


def _typed_answer(node: AnyLlmNode, question: Question, keys: dict[str, Json]) -> Json:
    if isinstance(node, Extract):
        return _typed_fields(node, question.guesses[0] if question.guesses else {})
    assert isinstance(node, Classify | Choose)
    names = _names(node, question)
    if not (isinstance(node, Classify) and node.multiple):
        return _named(_read("key or name> "), keys, names)
    typed = _read(f"keys or names, with ; between, or {EMPTY}> ")
    parts = [] if typed == EMPTY else typed.split(";")
    return list(dict.fromkeys(_named(each.strip(), keys, names) for each in parts))


def _named(typed: str, keys: dict[str, Json], names: dict[str, Json]) -> Json:
    """Find the answer by its key, by its name, or by a part that only its name has."""
    typed = _shown(keys[typed]) if typed in keys else typed
    if typed in names:
        return names[typed]
    part = match_key(typed)
    same = [name for name in names if match_key(name) == part]
    found = same or [name for name in names if part and part in match_key(name)]
    if len(found) == 1 and part and (same or not part.isdecimal()):
        return names[found[0]]
    if len(found) > 1:
        raise UsageError(f"{preview(typed)} could be any of: {', '.join(found[:12])}")
    raise UsageError(f"{preview(typed)} is not one of the answers", fix=suggest(typed, names))


def _typed_fields(node: Extract, guess: dict[str, Json]) -> Json:
    """Ask for each field. Enter takes the guess, or leaves the field out if there is none."""
    answer = {}
    for name, schema in without_null(node.result).get("properties", {}).items():
        guessed = as_text(guess[name]) if guess.get(name) else EMPTY
        typed = _read(f"{name} [{guessed}]> ") or guessed
        answer[name] = None if typed == EMPTY else convert_cell(typed, schema, Style(node.locale))
    return answer


def _shown(guess: Json) -> str:
    return EMPTY if guess is None else as_text(guess)


def _read(prompt: str) -> str:
    typed = read_line(prompt)
    if typed is None or typed in (_SKIP, _BACK, _QUIT):
        raise _Command(typed or _QUIT)
    return typed
