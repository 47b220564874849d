"""The states that a run or a batch's row can be in, with what each means and what to do next.

A state refines a stored status: `failed` may be a cap or an unsure answer, and `cancelled` may come
after a payment. The Studio, the results file and the commands all take their words from here.
"""

from typing import Literal, NamedTuple, TypeAlias

from lattice.lir.advice import Advice, Command

RunState: TypeAlias = Literal[
    "running",
    "interrupted",
    "in_doubt",
    "capped",
    "over_budget",
    "waiting",
    "waiting_for_event",
    "waiting_for_time",
    "cancelled_in_doubt",
    "cancelled_after_acting",
    "cancelled",
    "not_started",
    "failed",
    "unsure",
    "repeat",
    "completed",
]


class Meaning(NamedTuple):
    """How a state is told to people. In a next step, `ID` stands for the run's or batch's id."""

    status: str
    """The status that it refines."""
    label: str
    cause: str = ""
    run_step: Command | str = ""
    batch_step: Command | str = ""


_HIGHER_CAP = Command(
    "To go on: lattice resume ID, with a higher --max-usd or --max-tokens",
    "Resume it with a higher cap.",
)
_RESUME = Command("To carry on: lattice resume ID", "Resume it to carry on.")
_FEWER_UNSURE = (
    "For fewer unsure answers, give the step more `examples`. To pass them on, give it `escalate`,"
    " or an `outcome: unsure` edge to a HUMAN step. To take every guess, set `min_confidence: 0`."
)
_SIGNAL = Command(
    "To deliver an event: lattice signal EVENT --key KEY [JSON]",
    "It goes on by itself when the event comes.",
)
_TIMER = Command(
    "Timers fire while `lattice serve` or a worker runs. With neither, run `lattice resume` once"
    " one is due.",
    "It goes on by itself when the time comes.",
)

# The most pressing come first, and a batch is in the first state that any of its rows is in.
STATES: dict[RunState, Meaning] = {
    "running": Meaning("running", "running"),
    "interrupted": Meaning(
        "running", "interrupted", "The process that was running it has stopped.", _RESUME, _RESUME
    ),
    "in_doubt": Meaning(
        "in_doubt",
        "in doubt",
        "A call may have acted, so it is not made again unasked.",
        Command(
            "Find out, then: lattice resolve ID --done JSON, --retry or --fail",
            "Find out from the system that it called, then resolve it.",
        ),
        Command(
            "Find out, then for each: lattice resolve RUN --done JSON, --retry or --fail",
            "Open each row to see its call, find out what became of it, and resolve it.",
        ),
    ),
    "capped": Meaning(
        "failed",
        "stopped at its cap",
        "The next call could have cost more than was left.",
        _HIGHER_CAP,
        _HIGHER_CAP,
    ),
    "over_budget": Meaning(
        "failed",
        "over budget",
        "The next call could have passed the workflow's own budget for one run.",
        _HIGHER_CAP,
        Command(
            "To go on, for each: lattice resume RUN, with a higher --max-usd or --max-tokens",
            "Open each row, and resume it with a higher cap.",
        ),
    ),
    "waiting": Meaning(
        "waiting",
        "waiting for a person",
        "A question is open.",
        Command(
            "`lattice inbox` shows what is asked, and `lattice answer` answers it.",
            "Answer it in Review.",
        ),
        Command("To see what the waiting rows ask: lattice inbox", "Answer them in Review."),
    ),
    "waiting_for_event": Meaning(
        "waiting", "waiting for an event", "Nobody has to answer anything.", _SIGNAL, _SIGNAL
    ),
    "waiting_for_time": Meaning(
        "waiting", "waiting for a time", "Nobody has to answer anything.", _TIMER, _TIMER
    ),
    "cancelled_in_doubt": Meaning(
        "cancelled",
        "cancelled, may have acted",
        "A call was in doubt, and cancelling does not settle it.",
        "Find out from the system that it called.",
        "Find out from the system that it called. A row that is run again is in doubt again.",
    ),
    "cancelled_after_acting": Meaning(
        "cancelled",
        "cancelled after acting",
        "A call had already changed something, and that stays done.",
        "If it should not stand, undo it in the system that it called.",
        "If it should not stand, undo it there. A row that is run again makes no call twice.",
    ),
    "cancelled": Meaning("cancelled", "cancelled", "No call had changed anything."),
    "not_started": Meaning("not_started", "not started"),
    "failed": Meaning(
        "failed",
        "failed",
        "A step failed, or the input was not valid.",
        Command(
            "To try it again from the step that failed: lattice resume ID --failed",
            "Resume it to try again from the step that failed.",
        ),
        Command(
            "Mend any row that is wrong in the file."
            " To try the others again: lattice resume ID --failed",
            "Mend any row that is wrong in the file, and retry the others.",
        ),
    ),
    "unsure": Meaning(
        "failed",
        "unsure",
        "A model was not sure enough, so its answer was set aside and not guessed.",
        _FEWER_UNSURE,
        Command(
            "Fill them in, in the results file, and `lattice learn WORKFLOW --from FILE` makes"
            f" them examples.\n  {_FEWER_UNSURE}",
            "Answer some, then let the workflow learn from them and try the rest again.",
        ),
    ),
    "repeat": Meaning(
        "repeat",
        "repeat",
        "An earlier run had made the same calls, or had the same key, so nothing was done again.",
        Command(
            "To make a repeat's calls all the same: lattice again ID",
            "You can make the calls all the same.",
        ),
        Command(
            "To make a repeat's calls all the same, unless they have a key:"
            " lattice again RUN…; or --again, for all rows",
            "Open a row to make its calls all the same, unless they have a key.",
        ),
    ),
    "completed": Meaning("completed", "completed"),
}

RAISE_THE_BATCH_CAP = Command(_HIGHER_CAP.typed, "Resume its batch with a higher cap.")
RUN_THE_REST = Command(
    "To run the cancelled rows after all: lattice resume ID --cancelled",
    "You can still run the cancelled rows.",
)
READ_THE_REST = Command(
    "Run its `lattice run` command again for the rest.", "Choose the file again for the rest."
)


def addressed(step: Command | str, target: str) -> Advice:
    """Return a next step with this run's or batch's id in its command."""
    if isinstance(step, Command):
        step = Command(step.typed.replace(" ID", f" {target}"), step.plain)
    return Advice(step)
