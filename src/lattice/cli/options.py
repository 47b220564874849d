"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

WorkflowFile = Annotated[Path, Argument(metavar="WORKFLOW", help="A YAML, JSON or LIR file.")]
WorkflowFilter = Annotated[
    str | None, Argument(metavar="WORKFLOW", help="Only this workflow, by its name or its file.")
]
DataFile = Annotated[
    Path,
    Argument(
        metavar="DATA", help="Rows of `input` and `expected`: JSON Lines, JSON, CSV, TSV or xlsx."
    ),
]
RunId = Annotated[str, Argument(metavar="RUN", help="A run's id, or the start of it.")]

Config = Annotated[
    Path | None,
    Option(
        "--config",
        metavar="FILE",
        help="The lattice.toml. By default, beside the workflow or in this folder.",
    ),
]
AsJson = Annotated[bool, Option("--json", help="Print JSON Lines, and nothing else.")]
MaxUsd = Annotated[
    float | None, Option(min=0, metavar="USD", help="Never spend more dollars than this.")
]
MaxTokens = Annotated[
    int | None, Option(min=0, metavar="N", help="Never use more tokens than this.")
]
By = Annotated[
    str | None, Option(metavar="NAME", help="Who is answering. By default, your login name.")
]
EditedWorkflow = Annotated[
    Path | None, Option("--workflow", help="Use this workflow, not the one the run began with.")
]
Locale = Annotated[
    str | None, Option(help="How the file writes numbers and dates, such as de-DE or en-GB.")
]
Encoding = Annotated[str | None, Option(help="The file's encoding, such as cp1252.")]
Sheet = Annotated[str | None, Option(help="The sheet of an xlsx file.")]
HiddenRows = Annotated[
    Literal["skip", "include"] | None,
    Option(help="What to do with the rows that a workbook hides.", show_default=False),
]
MixedCurrencies = Annotated[
    bool,
    Option("--mixed-currencies", help="Run amounts in several currencies as bare numbers."),
]
Columns = Annotated[
    list[str] | None, Option("--map", metavar="FIELD=COLUMN", help="Read a field from this column.")
]
Limit = Annotated[int | None, Option(min=1, metavar="N", help="Use only the first rows.")]
