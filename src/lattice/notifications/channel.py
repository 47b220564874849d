"""One Apprise URL. Its functions block, and their errors never quote it, since it is a secret."""

import logging
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from lattice.lir.errors import ConfigError, LatticeError, needing_extra
from lattice.notifications.message import Message
from lattice.util import secrets

if TYPE_CHECKING:
    from apprise import AppriseResult

_AUTOMATIC = {"Auto-Submitted": "auto-generated", "X-Auto-Response-Suppress": "All"}
"""With these, mail programs send no absence note in reply."""
_SECONDS = 60
_CAUSE = "Socket Exception: "


class Channel:
    """Sends messages to one service."""

    def __init__(self, url: str) -> None:
        with needing_extra("notify", "sending notifications"):
            import apprise

        # Apprise reports only what its logger lets through. That stays out of the server's log.
        apprise.logger.setLevel(logging.DEBUG)
        apprise.logger.propagate = False
        self._url = url
        # With no images, a message makes its reader fetch nothing from elsewhere.
        asset = apprise.AppriseAsset(
            app_id="Lattice", app_desc="Lattice", app_url="", image_url_mask="", image_url_logo=""
        )
        self._service: Any = apprise.Apprise.instantiate(url, asset)
        if self._service is None:
            fix = "write a URL such as mailtos://user:password@host, or a Slack or Teams webhook's"
            raise ConfigError("Apprise does not understand its URL", fix=fix)
        if isinstance(headers := getattr(self._service, "headers", None), dict):
            headers.update(_AUTOMATIC)

    def send(self, message: Message) -> None:
        """Send a message, or raise. The link comes first, since some services cut a long text."""
        import apprise
        from apprise.conversion import text_to_markdown

        if self._service.notify_format == apprise.NotifyFormat.MARKDOWN:
            parts = [f"[Open in Lattice]({message.link})", *map(text_to_markdown, message.lines)]
            form = "markdown"
        else:  # Apprise escapes text as each service requires.
            parts, form = [f"Open in Lattice: {message.link}", *message.lines], "text"
        # Only the debugging log says why a mail failed. That of other services holds their URLs.
        level = logging.DEBUG if self._url.startswith("mailto") else logging.WARNING
        with apprise.Apprise(self._service).notify(
            "\n\n".join(parts), message.title, body_format=form, timeout=_SECONDS, log_level=level
        ) as result:
            if not result:
                said = " ".join(dict.fromkeys(_complaints(result))) or "it was not accepted"
                hidden = [self._url, unquote(self._url), unquote(self._service.password or "")]
                raise LatticeError(secrets.without_traces(said, hidden)[:500], code="not_sent")


def _complaints(result: "AppriseResult") -> Iterator[str]:
    for entry in result.logs():
        if entry.level in ("WARNING", "ERROR") or entry.message.startswith(_CAUSE):
            yield entry.message.removeprefix(_CAUSE).rstrip(".") + "."
