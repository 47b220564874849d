import pytest

from lattice import NothingDone, tool


class Bank:
    """Pays, and fails in the ways that `faults` lists, one for each call."""

    def __init__(self):
        self.paid = []
        self.faults = []

        @tool
        def pay(amount: float) -> str:
            fault = self.faults.pop(0) if self.faults else None
            if fault == "refuse":
                raise NothingDone("the bank is closed")
            self.paid.append(amount)
            if fault == "hang up":
                raise ConnectionError("no reply")
            return f"receipt {len(self.paid)}"

        self.pay = pay


@pytest.fixture
def bank():
    return Bank()
