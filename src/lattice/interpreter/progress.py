"""The interface through which the machine learns what a run has already done."""

from typing import Final

from lattice.contracts.effects import Address, Effect
from lattice.contracts.outcomes import Outcome

NOT_RECORDED: Final = object()


class PriorProgress:
    """What a run had done before this machine took it over. This base class is a new run's."""

    def outcome(self, path: str) -> Outcome | None:
        """Return how a step or a body ended, if it has. It is then not entered again."""
        return None

    def is_replaced(self, path: str) -> bool:
        """Tell whether a step's outcome was given to a fork, and so has passed no check."""
        return False

    def failure(self, path: str) -> Outcome | None:
        """Return the failure that is halting a body or a MAP which has not yet ended."""
        return None

    def result(self, address: Address, effect: Effect) -> object:
        """Return the effect's recorded result, or `NOT_RECORDED`."""
        return NOT_RECORDED

    def first_attempt(self, step: str) -> int:
        """Return the step's first effect number, which is above 0 if the step was reopened."""
        return 0

    def has_acted(self, path: str) -> bool:
        """Tell whether a `once` call began under this path. Even a failing run must resume it."""
        return False
