"""What a machine may ask about the part of its run that has already happened."""

from typing import Final

from lattice.contracts.effects import Address, Effect
from lattice.contracts.outcomes import Outcome

NOT_RECORDED: Final = object()


class Past:
    """The past of a new run: nothing."""

    def outcome(self, path: str) -> Outcome | None:
        """How a step or a body ended. One that has ended is not entered again."""
        return None

    def failure(self, path: str) -> Outcome | None:
        """Why a body or a MAP that has not ended is already failing."""
        return None

    def result(self, address: Address, effect: Effect) -> object:
        """The result that this effect already has, or `NOT_RECORDED`."""
        return NOT_RECORDED

    def first_attempt(self, step: str) -> int:
        """Above 0 for a step that was reopened, so that no address is ever used twice."""
        return 0

    def has_acted(self, path: str) -> bool:
        """Whether a `once` call began in here. A failing run still looks into such a step."""
        return False
