"""Reads what a person types in answer to a command's question."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from lattice.cli.terminal import INTERRUPTED, escape_controls


def is_attended() -> bool:
    return sys.stdin.isatty()


@contextmanager
def interruptible(reassurance: str) -> Iterator[None]:
    """Let Ctrl-C end the command at once. The event loop would wait for a line to be typed."""
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        yield
    except KeyboardInterrupt:
        print(f"\nInterrupted. {reassurance}", file=sys.stderr)
        raise typer.Exit(INTERRUPTED) from None
    finally:
        signal.signal(signal.SIGINT, handler)


def read_line(prompt: str) -> str | None:
    """Return a typed line, or None at the end of the input."""
    try:
        return input(escape_controls(prompt)).strip()
    except EOFError:
        print(file=sys.stderr)
        return None
