"""A webhook as a source: checks a request's signature, by the Standard Webhooks scheme."""

import mimetypes
import os
from collections.abc import Mapping

from standardwebhooks.webhooks import EmptyWebhookSecretError, WebhookVerificationError
from standardwebhooks.webhooks import Webhook as Signer

from lattice.contracts.arrivals import Payload
from lattice.contracts.sources import Arrival, Intake
from lattice.lir.errors import ConfigError, LatticeError

BAD_SIGNATURE = "bad_signature"
_SHORTEST_SECRET = 32
"""In base64, this is the 24 bytes that the scheme asks for."""
_MAKE_A_SECRET = "make one with `echo whsec_$(openssl rand -base64 32)`, and restart the server"
_SUFFIXES = {
    "application/jsonl": ".jsonl",
    "application/x-ndjson": ".jsonl",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": ".xlsx",
    "application/octet-stream": "",
    "application/xml": ".xml",
}


class Webhook:
    """Turns signed requests into arrivals. A request is known by its `webhook-id`."""

    longest_retry = 60.0

    def __init__(self, path: str, variable: str) -> None:
        self._path, self._variable = path, variable

    def describe(self) -> str:
        return f"Signed requests to {self._path}"

    def check(self) -> None:
        self._signers()

    async def poll(self, intake: Intake) -> float:
        """Only check the secret, since requests come by themselves, to any server."""
        self.check()
        return 3600

    async def aclose(self) -> None:
        pass

    def verified(self, headers: Mapping[str, str], body: bytes) -> tuple[Arrival, Payload]:
        """Return a request as an arrival. Raise unless it was signed in the last five minutes."""
        for signer in self._signers():
            try:
                signer.verify(body, dict(headers), json_parse=False)
            except WebhookVerificationError as error:
                problem = str(error).lower()
            else:
                name = headers["webhook-id"]
                payload = Payload(f"body{_suffix(headers, body)}", body or b"{}", is_request=True)
                return Arrival(f"request {name}", name), payload
        raise LatticeError(
            f"a request was refused: {problem}",
            fix="send `webhook-id`, `webhook-timestamp` and `webhook-signature`, signed just now"
            " with the trigger's secret",
            code=BAD_SIGNATURE,
        )

    def _signers(self) -> list[Signer]:
        """Return a signer for each secret. There are two while one replaces the other."""
        secrets = os.environ.get(self._variable, "").split()
        if not secrets:
            raise ConfigError(f"${self._variable} holds no secret", fix=_MAKE_A_SECRET)
        if any(len(each.removeprefix("whsec_")) < _SHORTEST_SECRET for each in secrets):
            raise ConfigError(f"the secret in ${self._variable} is too short", fix=_MAKE_A_SECRET)
        try:
            return [Signer(each) for each in secrets]
        except (ValueError, EmptyWebhookSecretError):
            problem = f"the secret in ${self._variable} is not base64"
            raise ConfigError(problem, fix=_MAKE_A_SECRET) from None


def _suffix(headers: Mapping[str, str], body: bytes) -> str:
    """Return the extension that a file with this body would have."""
    media_type = headers.get("content-type", "").partition(";")[0].strip().lower()
    if media_type in _SUFFIXES and body:
        return _SUFFIXES[media_type]
    # Senders often label JSON as a form, as plain text or as a type of their own.
    if body.lstrip()[:1] in (b"{", b"[", b"") and media_type != "text/csv":
        return ".json"
    return mimetypes.guess_extension(media_type) or ".json"
