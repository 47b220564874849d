"""`${NAME}` in a setting: read from the environment when it is needed, and never stored."""

import base64
import os
import re
from collections.abc import Callable, Iterator, Mapping
from urllib.parse import unquote

from lattice.contracts.tools import NotSetUp
from lattice.lir.advice import by_command

VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)\}")

_SECRET_NAME = re.compile(
    r"(token|secret|passw(or)?d|auth|authorization|cookie|(api|access|secret|private)[_-]?key)$",
    re.IGNORECASE,
)
_QUERY_PAIR = re.compile(r"[?&]([^=&]+)=([^&#]+)")
_USER_INFO = re.compile(r"://([^/:@]*):?([^/@]*)@")
_HOOK_NAME = re.compile(r"hook(_ur[li])?$", re.IGNORECASE)
_ORIGIN = re.compile(r"^\w+://[^/]*")


def variable(name: str, owner: str) -> str:
    """Return an environment variable without surrounding white space, or raise if it is unset."""
    if value := os.environ.get(name, "").strip():
        return value
    raise NotSetUp(
        f"{owner} needs the environment variable {name}, which is not set",
        fix=by_command(
            f"run `export {name}=…`, then the same command again, or `lattice resume`",
            f"set {name} for the server, and restart it",
        ),
    )


def expanded(text: str, owner: str, escape: Callable[[str], str] = str) -> str:
    return VARIABLE.sub(lambda found: escape(variable(found[1], owner)), text)


def headers_for(
    written: Mapping[str, str], from_environment: Mapping[str, str], owner: str
) -> dict[str, str]:
    headers = {name: expanded(value, owner).strip() for name, value in written.items()}
    headers |= {name: variable(source, owner) for name, source in from_environment.items()}
    for name, value in headers.items():
        if not (value.isascii() and value.isprintable()):
            raise NotSetUp(
                f"the {name} header of {owner} holds a character that no header may",
                fix="copy its value again, on one line and without quotes",
            )
    return headers


def secrets_in(text: str, name: str = "") -> Iterator[str]:
    """Yield the secrets in a setting, judged by its name or its variables' names."""
    whole = VARIABLE.sub(lambda found: os.environ.get(found[1], found[0]).strip(), text)
    values = {source: os.environ.get(source, "") for source in VARIABLE.findall(text)}
    if _is_secret(name, whole):
        yield from (whole, *values.values())
    yield from (value for source, value in values.items() if _is_secret(source, value))
    for source, value in values.items():  # Whoever knows a webhook's path can post to it.
        if _HOOK_NAME.search(source) and _has_digit(path := _ORIGIN.sub("", value.strip())):
            yield path
    for user, password in _USER_INFO.findall(whole):  # It is sent as this header.
        login = unquote(f"{user}:{password}").encode(errors="replace")
        yield f"Basic {base64.b64encode(login).decode()}"
    for key, value in _QUERY_PAIR.findall(whole):
        if _is_secret(key, value) and "{" not in value:
            yield unquote(value)


def _is_secret(name: str, value: str) -> bool:
    """Say whether a name marks a secret. It is strict, since these are masked in results."""
    is_a_key = name.lower().endswith("key") and _has_digit(value)
    return is_a_key or _SECRET_NAME.search(name) is not None


def _has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))
