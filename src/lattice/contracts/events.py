"""The one stream of events: what the journal stores, and what every consumer reads."""

from dataclasses import dataclass
from typing import Final

from lattice.lir.values import Json

RUN_STARTED: Final = "run_started"
RUN_RESUMED: Final = "run_resumed"
RUN_REOPENED: Final = "run_reopened"
RUN_STOPPING: Final = "run_stopping"
RUN_STATUS: Final = "run_status"
EFFECT_STARTED: Final = "effect_started"
EFFECT_ENDED: Final = "effect_ended"
EFFECT_WITHDRAWN: Final = "effect_withdrawn"
STEP_ENDED: Final = "step_ended"
SCOPE_FAILING: Final = "scope_failing"
WOULD_CALL: Final = "would_call"
TAUGHT: Final = "taught"
ALERT: Final = "alert"
REWARDED: Final = "rewarded"


@dataclass(slots=True)  # Every step makes some, and `frozen` would triple the cost.
class Event:
    run_id: Final[str]
    seq: Final[int]
    """Its place in the run, from 0."""
    at: Final[float]
    """Seconds since the epoch."""
    kind: Final[str]
    step: Final[str]
    """Such as `lines[3]/check`. Empty for the run itself."""
    data: Final[dict[str, Json]]
