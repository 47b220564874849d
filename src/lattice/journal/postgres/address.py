"""A PostgreSQL URL, which is never shown with its password."""

import re

from lattice.lir.errors import ConfigError

_HOST = r"(?:[\w.%-]*|\[[\w:.%]+\])(?::\d{1,5})?"
_PLACE = rf"{_HOST}(?:,{_HOST})*(?:/[^@/?\s]*)?"
_URL = re.compile(rf"postgres(?:ql)?://(?:[^@/?\s]*@)?(?P<place>{_PLACE})(?:\?[^@\s]*)?")


class PostgresUrl:
    """A parsed PostgreSQL URL."""

    def __init__(self, url: str) -> None:
        self.url = url.strip()
        if not (parts := _URL.fullmatch(self.url)):
            raise wrong_form()
        self._place = parts["place"]

    def __repr__(self) -> str:
        return f"postgresql://{self._place}"


def wrong_form() -> ConfigError:
    """Return the error for a bad URL. It quotes nothing, as any part may be the password."""
    return ConfigError(
        "the journal's URL has the wrong form",
        fix="write postgresql://USER:PASSWORD@HOST:5432/DATABASE,"
        " with any of @ / ? % or a space in the password percent-encoded",
        code="journal_url",
    )
