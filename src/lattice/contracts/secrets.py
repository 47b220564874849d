"""What is taken for a secret, and so kept out of the journal."""

import os
import re

SHORTEST = 8

_NAME = re.compile("KEY|TOKEN|SECRET|PASSW|AUTH|CREDENTIAL", re.IGNORECASE)


def is_secret_name(name: str) -> bool:
    return _NAME.search(name) is not None


def in_environment() -> list[str]:
    named = (value for name, value in os.environ.items() if is_secret_name(name))
    return [value for value in named if len(value) >= SHORTEST]
