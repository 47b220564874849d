"""The `[triggers.NAME]` sections, and the source that each one describes."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, model_validator

from lattice.contracts.sources import Source
from lattice.lir.durations import as_seconds
from lattice.lir.errors import ConfigError, suggest
from lattice.runtime.setup.mail_setup import ImapSettings

SHAPES = {"webhook": "give the name of the environment variable that holds its secret"}

_READING = ("map", "locale", "encoding", "sheet", "hidden_rows", "mixed_currencies")
_KINDS = {
    "folder": ("settle", *_READING),
    "imap": (*(ImapSettings.model_fields.keys() - {"imap"}), "map"),
    "cron": ("timezone", "missed", "input"),
    "webhook": _READING,
}
"""Each kind of source, with the settings that it takes besides `workflow` and the caps."""
_PathText = Annotated[str, Field(pattern=r"^[^\x00]+$")]


def _as_table(given: object) -> object:
    """Read `"field=Column"`, as messages and the command line write it, as a table."""
    if isinstance(given, str) and "=" in given:
        return dict([given.split("=", 1)])
    return given


def hook_path(name: str) -> str:
    """Return the path at which a server takes a webhook's requests."""
    return f"/hooks/{name}"


class TriggerSettings(ImapSettings):
    """One `[triggers.NAME]` section. Its paths start from the folder of lattice.toml."""

    workflow: _PathText
    folder: _PathText | None = None
    cron: str | None = None
    webhook: Annotated[str | None, Field(pattern=r"^[A-Z_][A-Z\d_]*$")] = None

    settle: Annotated[float, BeforeValidator(as_seconds), Field(gt=0, le=86_400)] = 1.5
    timezone: str | None = None
    missed: Literal["once", "skip"] = "once"
    input: dict[str, JsonValue] = {}

    map: Annotated[dict[str, str], BeforeValidator(_as_table)] = {}
    locale: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    hidden_rows: Literal["skip", "include"] | None = None
    mixed_currencies: bool = False
    max_usd: float | None = Field(default=None, ge=0, le=1e9)
    max_tokens: int | None = Field(default=None, ge=0, le=10**15)

    @model_validator(mode="after")
    def _have_one_source(self) -> Self:
        if len(self.model_fields_set & _KINDS.keys()) != 1:
            raise ValueError(f"give exactly one of {', '.join(f'`{each}`' for each in _KINDS)}")
        others = {name for names in _KINDS.values() for name in names} - set(_KINDS[self.kind])
        if misplaced := sorted(others & self.model_fields_set):
            raise ValueError(f"`{misplaced[0]}` does not go with `{self.kind}`")
        if self.imap is not None:
            self.check_imap()
        return self

    @property
    def kind(self) -> str:
        return next(each for each in _KINDS if each in self.model_fields_set)


def _distinct(triggers: dict[str, TriggerSettings]) -> dict[str, TriggerSettings]:
    """Check the names, and that a request signed for one webhook cannot be sent on to another."""
    users: dict[str, str] = {}
    for name, each in triggers.items():
        if not re.fullmatch(r"[\w-]{1,64}", name):
            raise ValueError("a trigger's name is up to 64 letters, digits, dashes and underscores")
        if each.webhook and (other := users.setdefault(each.webhook, name)) != name:
            raise ValueError(f"`{other}` and `{name}` share a secret; give each webhook its own")
    return triggers


TriggerSections = Annotated[dict[str, TriggerSettings], AfterValidator(_distinct)]


def source_of(name: str, settings: TriggerSettings, config: Path) -> Source:
    """Build a trigger's source, which touches nothing until it is checked or polled."""
    if settings.folder is not None:
        from lattice.triggers.folder import Folder

        path = config.parent / Path(settings.folder).expanduser()
        if config.resolve().is_relative_to(path.resolve()):
            problem = f"`{settings.folder}` holds the project itself"
            raise ConfigError(problem, fix='watch a folder of its own, such as "inbox"')
        return Folder(settings.folder, path, settings.settle)
    if settings.imap is not None:
        return settings.imap_source(name, config)
    if settings.cron is not None:
        return _schedule(settings.cron, settings)
    from lattice.triggers.webhook import Webhook

    assert settings.webhook is not None
    return Webhook(hook_path(name), settings.webhook)


def _schedule(expression: str, settings: TriggerSettings) -> Source:
    from zoneinfo import ZoneInfo, available_timezones

    from tzlocal import get_localzone

    from lattice.triggers.schedule import Schedule

    try:
        zone = ZoneInfo(settings.timezone) if settings.timezone else get_localzone()
    except (LookupError, ValueError, OSError):
        name, fix = settings.timezone or "", 'set `timezone` to a name such as "Europe/Berlin"'
        problem = f"`{name}` is not a time zone" if name else "this machine's time zone is unknown"
        raise ConfigError(problem, fix=suggest(name, available_timezones(), fix)) from None
    schedule = Schedule(expression, zone, settings.input, skips_missed=settings.missed == "skip")
    schedule.check()
    return schedule
