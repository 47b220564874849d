"""An evaluation's figures, as the JSON that `eval --json` prints and that the reports show."""

from collections.abc import Sequence

from lattice.lir.program import Program
from lattice.lir.values import Json, to_usd
from lattice.tuning.eval.curves import by_cost, by_coverage
from lattice.tuning.eval.scoring import FieldScore, Share, Tally, score, wilson
from lattice.tuning.fields import name_of, nested
from lattice.tuning.trials import Trial

FORMAT = 1


def figures_of(trials: Sequence[Trial], program: Program, nanos: int, seconds: float) -> Json:
    total, rows = score(trials, program), len(trials)
    is_priced = all(each.run.total_cost_usd is not None for each in trials)
    return {
        "format": FORMAT,
        "workflow": program.name,
        "metric": "accuracy" if total.is_one_label else "f1",
        **_of_rows(total.all),
        **_of_values(total.all),
        **{ending: total.endings[ending] for ending in ("answered", "unsure", "failed")},
        **_share("answered_share", wilson(total.answered.rows, rows)),
        **_share("answered_accuracy", total.answered.accuracy),
        **_share("answered_f1", total.answered.f1),
        "rungs": {
            name: _of_rows(tally) | {"share": tally.rows / rows}
            for name, tally in total.rungs.items()
        },
        "fields": {name: _of_field(tally) for name, tally in total.fields.items()},
        "model_calls": sum(each.run.model_calls for each in trials),
        "repairs": sum(each.run.repairs for each in trials),
        "escalations": sum(each.run.escalations for each in trials),
        "tokens": sum(each.run.tokens for each in trials),
        "cost_usd": to_usd(nanos) if is_priced else None,
        "seconds": round(seconds, 3),
        "by_cost": [each._asdict() for each in by_cost(trials, program)],
        "by_coverage": [each._asdict() for each in by_coverage(trials)],
        "wrong": [_of_trial(each) for each in trials if not each.is_right],
    }


def _share(name: str, share: Share | None) -> dict[str, Json]:
    interval = share and [round(share.low, 6), round(share.high, 6)]
    return {name: share and share.value, f"{name}_interval": interval}


def _of_rows(tally: Tally) -> dict[str, Json]:
    return {"rows": tally.rows, "right": tally.right, **_share("accuracy", tally.accuracy)}


def _of_values(tally: Tally) -> dict[str, Json]:
    return {
        "values": tally.counts.found + tally.counts.missed,
        **_share("precision", tally.precision),
        **_share("recall", tally.recall),
        **_share("f1", tally.f1),
    }


def _of_field(tally: FieldScore) -> dict[str, Json]:
    confusions = sorted(tally.confusions.items(), key=lambda each: (-each[1], each[0]))
    return {
        **_of_rows(tally),
        **_of_values(tally),
        "labels": {name: _of_values(each) for name, each in sorted(tally.labels.items())},
        "confusions": [
            {"expected": expected, "given": given, "rows": count}
            for (expected, given), count in confusions
        ],
    }


def _of_trial(trial: Trial) -> dict[str, Json]:
    outcomes = [each.outcome for each in trial.steps.values()]
    return {
        "row": trial.case.where,
        "input": trial.case.input,
        "ending": trial.ending,
        "expected": nested(trial.case.expected),
        "output": nested(trial.answers) if trial.answers else None,
        "differences": [
            {
                "field": name_of(each),
                "expected": trial.case.expected[each],
                "given": trial.answers.get(each),
            }
            for each in trial.wrong
        ],
        "candidate": next((each.value for each in outcomes if each.ending != "ok"), None),
        "error": trial.error,
        "rung": trial.rung,
        "confidence": trial.confidence,
    }
