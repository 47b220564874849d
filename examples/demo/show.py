"""Prints some columns of a results file as a table: python show.py results.csv team status"""

import csv
import sys
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text


def main(path: str, *names: str) -> None:
    columns = (Column(name, overflow="fold") for name in names)
    table = Table(*columns, box=box.SIMPLE_HEAD, padding=0)
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        for row in csv.DictReader(file):
            table.add_row(*(Text(row[name]) for name in names))
    Console().print(table)


if __name__ == "__main__":
    main(*sys.argv[1:])
