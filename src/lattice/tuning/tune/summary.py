"""What tuning found, as the JSON and the text that `tune` prints."""

from collections.abc import Iterator

from lattice.compiler.linking.tuned import Goal
from lattice.lir.values import Json
from lattice.runtime.wording import counted, usage_of
from lattice.tuning.tune.guarantee import CONFIDENCE
from lattice.tuning.tune.tuner import Certificate, Tuned

_ASSUMES = (
    "It assumes that future inputs are drawn like these rows, that these rows are a random sample"
    " of them, and that their labels are right."
)


def summary_json(tuned: Tuned, goal: Goal) -> dict[str, Json]:
    guarantee = None
    if certificate := tuned.certificate:
        cut = certificate.cut
        guarantee = {
            "max_error": goal.max_error,
            "confidence": CONFIDENCE,
            "rows": certificate.rows,
            "threshold": cut.threshold if cut else None,
            "let_through": cut.let_through if cut else 0,
            "wrong": cut.wrong if cut else 0,
            "rows_needed": certificate.rows_needed,
            "assumes": _ASSUMES,
        }
    nodes = {
        path: {
            "rows": each.rows,
            "accuracy": each.accuracy,
            "escalated": each.escalated,
            "settings": each.settings.model_dump(mode="json", exclude={"usual", "setup"}),
            "why": each.why,
        }
        for path, each in tuned.choices.items()
    }
    return {
        "rows": tuned.rows,
        "nodes": nodes,
        "guarantee": guarantee,
        "model_calls": tuned.model_calls,
        "cost_usd": tuned.usd,
        "notes": tuned.notes,
    }


def summary_lines(tuned: Tuned, goal: Goal) -> Iterator[str]:
    for path, each in tuned.choices.items():
        yield f"{path}, on {counted(each.rows, 'row')}:"
        first = "the head" if each.settings.head else "its model"
        yield from (f"  {line}" for line in each.why or [f"{first} answers alone"])
    if tuned.certificate and goal.max_error:
        yield from _guarantee_lines(tuned.certificate, f"{100 * goal.max_error:g}%")
    yield f"Tuning took {usage_of(tuned.model_calls, tuned.usd)}."


def _guarantee_lines(certificate: Certificate, limit: str) -> Iterator[str]:
    rows = counted(certificate.rows, "row")
    if cut := certificate.cut:
        yield (
            f"Guarantee: with {CONFIDENCE:.0%} confidence, at most {limit} of the rows that are"
            " let through are wrong."
        )
        rule = f"Below a confidence of {cut.threshold:g} a row is unsure" if cut.threshold else ""
        yield (
            f"  {rule or 'No threshold is needed'}. Of {rows}, that lets through"
            f" {cut.let_through:,} ({cut.let_through / certificate.rows:.0%}), "
            f"{cut.wrong:,} of them wrong."
        )
        yield f"  {_ASSUMES}"
        return
    yield f"No threshold keeps the error within {limit} on {rows}, so nothing was changed."
    if certificate.rows_needed:
        yield f"  That is too few to show it: it needs about {certificate.rows_needed:,} rows."
    else:
        yield (
            "  Even the most confident answers are wrong too often, so more rows would not help."
            " Add examples, check the rows' labels, or raise --max-error."
        )
