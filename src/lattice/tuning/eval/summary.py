"""An evaluation's figures as text for a terminal."""

from collections.abc import Iterator, Sequence

from lattice.lir.values import Json, preview
from lattice.runtime.wording import counted, usage_of

_LABELS_SHOWN = 8
_CONFUSIONS_SHOWN = 5
_WRONG_SHOWN = 5


def summary_of(figures: Json) -> str:
    sections = [_overall(figures), _rungs(figures), _fields(figures)]
    for name, field in figures["fields"].items():
        sections += [_labels(name, field), _confusions(field)]
    return "\n\n".join(filter(None, map("\n".join, [*sections, _wrong(figures)])))


def percent(figures: Json, name: str, *, interval: bool = True) -> str:
    if figures[name] is None:
        return "-"
    low, high = figures[f"{name}_interval"] if interval else (0, 0)
    return f"{figures[name]:.1%}" + (f" ({low:.1%} to {high:.1%})" if interval else "")


def decimal(figures: Json, name: str) -> str:
    if figures[name] is None:
        return "-"
    low, high = figures[f"{name}_interval"]
    return f"{figures[name]:.3f} ({low:.3f} to {high:.3f})"


def weakest_first(labels: dict[str, Json]) -> list[tuple[str, Json]]:
    return sorted(labels.items(), key=lambda each: (each[1]["f1"], -each[1]["values"]))


def _overall(figures: Json) -> Iterator[str]:
    endings = ", ".join(f"{figures[each]:,} {each}" for each in ("answered", "unsure", "failed"))
    yield f"{figures['workflow']}: {counted(figures['rows'], 'row')}: {endings}"
    is_by_values = figures["metric"] == "f1"
    rows = [["accuracy", percent(figures, "accuracy"), "of all rows"]]
    if figures["answered"] < figures["rows"]:
        rows.append(["", percent(figures, "answered_accuracy"), "of those answered"])
    if is_by_values:
        rows[0][2] += ", with every field right"
        rows.append(["F1", decimal(figures, "f1"), "of all values"])
    yield from _table(rows)
    usage = usage_of(figures["model_calls"], figures["cost_usd"])
    yield f"{usage}, {figures['seconds']:.1f} s. Intervals are 95%."


def _rungs(figures: Json) -> Iterator[str]:
    rows = [
        [name, f"{each['rows']:,}", f"{each['share']:.1%}", percent(each, "accuracy")]
        for name, each in figures["rungs"].items()
    ]
    return _table(rows, ["answered by", "rows", "share", "accuracy"])


def _fields(figures: Json) -> Iterator[str]:
    rows = [
        [name, f"{each['values']:,}", percent(each, "accuracy"), decimal(each, "f1")]
        for name, each in figures["fields"].items()
    ]
    return _table(rows if len(rows) > 1 else [], ["field", "values", "accuracy", "F1"])


def _labels(name: str, field: Json) -> Iterator[str]:
    labels = weakest_first(field["labels"])
    rows = [
        [label, f"{each['values']:,}", percent(each, "precision"), percent(each, "recall")]
        for label, each in labels[:_LABELS_SHOWN]
    ]
    which = f": weakest {len(rows)} of {len(labels)}" if len(rows) < len(labels) else ""
    return _table(rows, [name + which, "rows", "precision", "recall"])


def _confusions(field: Json) -> Iterator[str]:
    commonest = field["confusions"][:_CONFUSIONS_SHOWN]
    rows = [[each["expected"], each["given"], f"{each['rows']:,}"] for each in commonest]
    return _table(rows, ["expected", "but given", "rows"])


def _wrong(figures: Json) -> Iterator[str]:
    for row in figures["wrong"][:_WRONG_SHOWN]:
        differences = (
            f"{each['field']} is {preview(each['given'], 50)}, not {preview(each['expected'], 50)}"
            for each in row["differences"]
        )
        yield f"{row['row']}  {(row['error'] or '; '.join(differences))[:160]}"
    if (more := len(figures["wrong"]) - _WRONG_SHOWN) > 0:
        yield f"and {more:,} more that are not right; --report and --json list them"


def _table(rows: Sequence[Sequence[str]], header: Sequence[str] = ()) -> Iterator[str]:
    rows = [header, *rows] if header and rows else rows
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(map(str.ljust, row, widths)).rstrip()
