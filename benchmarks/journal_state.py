"""The state that both sides of the journal's size benchmark carry."""

import random

STEPS = 500
CASES = ("read", "passed on", "edited")

State = list[dict[str, object]]


def new_state() -> State:
    """Make 1 MB of records. Their text is random printable ASCII, so it compresses little."""
    chance = random.Random(0)
    letters = [chr(code) for code in range(32, 127) if chr(code) not in '"\\']
    return [{"id": n, "text": "".join(chance.choices(letters, k=476))} for n in range(2000)]


def edited(state: State, step: int) -> State:
    at = step * 37 % len(state)
    return [*state[:at], state[at] | {"seen": step}, *state[at + 1 :]]
