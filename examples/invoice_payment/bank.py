"""A pretend supplier list and bank. The account numbers are made up."""

ACCOUNTS = {"Example Paper Ltd": "GB00EXMP00000011112222"}


def account_on_file(supplier: str) -> str | None:
    """The account that this supplier is known to use."""
    return ACCOUNTS.get(supplier)


def transfer(iban: str, amount: float, reference: str) -> str:
    """Send money."""
    return f"sent {amount:.2f} to {iban} for {reference}"
