"""The requests and responses of the teaching routes."""

from collections import Counter
from itertools import islice
from typing import Annotated

from pydantic import Field, StringConstraints

from lattice.lir.values import as_text
from lattice.server.api.shapes import Body, View
from lattice.server.teaching.folder import WORKFLOW, table_of
from lattice.server.teaching.session import Session, TeachQuestion
from lattice.tables import InputFile

_ROWS_LOOKED_AT = 200
_LONGEST_SHOWN = 300
_ONE_LINE = r"^[^\p{Cc}\p{Zl}\p{Zp}]*$"

LabelName = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100, pattern=_ONE_LINE)
]
Description = Annotated[
    str, StringConstraints(strip_whitespace=True, max_length=1000, pattern=_ONE_LINE)
]


class NewLabel(Body):
    name: LabelName
    description: Description = ""


class LabelChange(Body):
    label: str
    name: LabelName
    """Its new name, or with `merge`, the label that takes its answers."""
    description: Description | None = None
    merge: bool = False


class WantedQuestion(Body):
    teacher: str = Field(default="", max_length=100)
    """Any text that tells people apart, so that two are not asked about one row."""
    skipped: list[str] = Field(default=[], max_length=20_000)
    only_sample: bool = False


class NextQuestion(View):
    question: TeachQuestion | None
    """Null once no row is left."""


class RowAnswer(Body):
    label: str | None
    """Null takes the answer back."""
    was: str | None = None
    """The answer that the sender saw. If the row now has another, that stands."""


class AnswerReceipt(View):
    is_changed: bool
    """False if the row had this answer already."""


class WantedGuarantee(Body):
    max_error: float = Field(ge=0.001, lt=1)


class GuaranteeOffer(View):
    max_error: float
    fewest_rows: int
    """Of the sample, even if all are right."""


class ErrorGuarantee(View):
    """With 95% confidence, at most `max_error` of the rows that are let through are wrong."""

    max_error: float
    rows: int
    let_through: int
    is_current: bool
    """False once the answers or the labels have changed, which ends it."""


class Guarantees(View):
    offers: list[GuaranteeOffer]
    given: ErrorGuarantee | None


class GuaranteeAttempt(View):
    is_given: bool
    rows_needed: int | None
    """If it was not, about how large a sample would do. Null if none would."""


class ExportColumn(View):
    name: str
    examples: list[str]


class ExportPreview(View):
    rows: int
    columns: list[ExportColumn]
    """The column with the most words comes first."""


class TaughtLabel(View):
    name: str
    description: str
    answers: int


class TeachingSummary(View):
    name: str
    file: str
    rows: int


class Teaching(TeachingSummary):
    """An export that is being taught."""

    column: str
    repeated: int
    empty: int
    workflow: str | None
    """Its path, once it has a label."""
    labels: list[TaughtLabel]
    examples: int
    sample: int
    held_out: int
    """How many rows the sample can grow to."""
    embedded: float
    """The share of the rows that are embedded. Questions wait until it is 1."""


def preview_of(source: InputFile) -> ExportPreview:
    table = table_of(source)
    rows = [row.cells for row in islice(table, _ROWS_LOOKED_AT)]
    texts = {
        name: list(dict.fromkeys(as_text(row[name]) for row in rows if row[name] not in (None, "")))
        for name in table.columns
    }
    names = sorted(texts, key=lambda name: -sum(map(str.isalpha, "".join(texts[name]))))
    columns = [
        ExportColumn(name=name, examples=[each[:_LONGEST_SHOWN] for each in texts[name][:3]])
        for name in names
    ]
    return ExportPreview(rows=table.total, columns=columns)


def teaching_of(session: Session, is_embedded: bool) -> Teaching:
    labelling, examples, sample = session.read()
    name, counts = session.folder.path.name, Counter(each.label for each in (*examples, *sample))
    return Teaching(
        **session.folder.settings.model_dump(),
        name=name,
        workflow=f"{name}/{WORKFLOW}" if labelling.labels else None,
        labels=[
            TaughtLabel(name=each.name, description=each.description, answers=counts[each.name])
            for each in labelling.labels
        ],
        examples=len(examples),
        sample=len(sample),
        held_out=session.held_out,
        embedded=1 if is_embedded else min(session.embedded, 0.99),
    )
