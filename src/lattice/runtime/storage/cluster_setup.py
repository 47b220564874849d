"""The `[cluster]` section: Temporal's address and credentials."""

import os
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, model_validator

from lattice.contracts.cluster import Endpoint
from lattice.lir.errors import ConfigError
from lattice.runtime.settings import Settings

_VARIABLE = "give the name of an environment variable, not its value"
SHAPES = {
    "address": 'write "HOST:PORT", such as "127.0.0.1:7233"',
    **dict.fromkeys(("namespace", "queue"), "use letters, digits, dots, dashes and underscores"),
    **dict.fromkeys(("tls_ca_env", "tls_cert_env", "tls_key_env"), _VARIABLE),
}

_Name = Annotated[str, Field(pattern=r"^[\w.-]+$", max_length=200)]
_Variable = Annotated[str | None, Field(pattern=r"^[A-Za-z_]\w*$")]


class ClusterSettings(Settings):
    """The `[cluster]` section of lattice.toml."""

    address: str = Field(pattern=r"^([\w.-]+|\[[\da-fA-F:]+\]):\d{1,5}$")
    namespace: _Name = "default"
    queue: _Name = "lattice"
    tls: bool | None = None
    """By default it is on if there is a key or a certificate."""
    api_key_env: _Variable = None
    tls_ca_env: _Variable = None
    tls_cert_env: _Variable = None
    tls_key_env: _Variable = None
    patience: float = Field(default=60, gt=0)
    """For how many seconds a caller waits on a run that nothing can take further."""

    @model_validator(mode="after")
    def _agree_on_tls(self) -> Self:
        if bool(self.tls_cert_env) != bool(self.tls_key_env):
            raise ValueError("`tls_cert_env` and `tls_key_env` go together")
        if self.tls is False and (self.tls_ca_env or self.tls_cert_env):
            raise ValueError("certificates are given, but `tls` is false")
        return self

    def endpoint(self) -> Endpoint:
        has_credentials = bool(self.api_key_env or self.tls_ca_env or self.tls_cert_env)
        return Endpoint(
            self.address,
            self.namespace,
            self.queue,
            tls=has_credentials if self.tls is None else self.tls,
            api_key=self.api_key_env and _value_of(self.api_key_env),
            ca=_pem(self.tls_ca_env),
            certificate=_pem(self.tls_cert_env),
            private_key=_pem(self.tls_key_env),
        )


def _value_of(variable: str) -> str:
    if value := os.environ.get(variable, "").strip():
        return value
    raise ConfigError(f"[cluster] needs {variable}, which is not set", fix=f"export {variable}")


def _pem(variable: str | None) -> bytes | None:
    if variable is None:
        return None
    if "-----BEGIN" in (value := _value_of(variable)):
        return value.encode()
    try:
        return Path(value).read_bytes()
    except OSError as error:
        problem = f"the file that {variable} names cannot be read: {error.strerror}"
        raise ConfigError(problem, fix="set it to PEM text, or to a PEM file's path") from None
