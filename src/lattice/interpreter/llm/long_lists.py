"""LLM_CHOOSE over more items than a model is shown: the ranker picks those that it sees."""

from lattice.contracts.heads import LONG_LIST_RANKED, Guess
from lattice.contracts.models import BoundProfile, capabilities_of
from lattice.interpreter.llm import learned
from lattice.interpreter.llm.confidence import shortfall, threshold, too_unsure
from lattice.interpreter.llm.forms import Form
from lattice.interpreter.llm.turn import AttemptFailed, Turn
from lattice.lir.values import Json, as_text

_LEAST_ON_SHORTLIST = 0.4


def is_too_long(form: Form[Json], profile: BoundProfile) -> bool:
    """Tell whether the node has more items than this model is shown."""
    return profile.max_options is not None and len(form.options) > profile.max_options


def shortlist(guess: Guess, profile: BoundProfile) -> tuple[str, ...]:
    """List the ids that a model is offered."""
    size = LONG_LIST_RANKED if capabilities_of(profile).beats_head else learned.SHORTLIST
    return tuple(name for name, _ in guess.ranked if name is not None)[:size]


def check_choice(form: Form[Json], guess: Guess, turn: Turn, value: Json) -> None:
    """Raise if a choice from a shortlist is unsure, given all that the model did not see.

    A weak model is as sure of a lookalike as of the right item, so the ranker must support it.
    """
    node, chances, default = form.node, dict(guess.ranked), turn.profile.min_confidence
    if not turn.capabilities.beats_head and turn.confidence is not None:
        said = learned.as_example(form, value)
        support = chances.get(None if said is None else as_text(said), 0.0)
        turn.confidence = min(turn.confidence, round((turn.confidence + support) / 2, 6))
        if why := too_unsure(node, turn.confidence, default):
            details = shortfall(turn.confidence, threshold(node, default))
            raise AttemptFailed("unsure", why, details=details)
    offered = shortlist(guess, turn.profile)
    seen = sum(chances.get(each, 0.0) for each in (*offered, None))
    if seen < _LEAST_ON_SHORTLIST and threshold(node, guess.min_confidence):
        raise AttemptFailed(
            "unsure",
            f"the model saw the {len(offered)} of {len(form.options):,} items that are most like"
            " the input, and the right one may be another; `learned: false` shows it them all",
        )
