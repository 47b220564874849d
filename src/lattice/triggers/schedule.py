"""A cron schedule as a source: each time that falls due is an arrival."""

import time
from collections.abc import Callable
from datetime import datetime, tzinfo

from cronsim import CronSim, CronSimError

from lattice.contracts.arrivals import HELD, Payload
from lattice.contracts.sources import Arrival, Intake
from lattice.lir.errors import ConfigError
from lattice.lir.values import Json, compact

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}
_MISSED_AFTER_SECONDS = 300
_LONGEST_SLEEP = 30
"""The clock may be set, or the machine suspended, while we sleep."""


def payload_at(due: datetime, given: Json) -> Payload:
    """Return the trigger's `input`, with the time for a workflow that declares `scheduled_at`."""
    offered = {"scheduled_at": due.isoformat()}
    return Payload("input.json", compact(given).encode(), offered, is_request=True)


class Schedule:
    """Starts the workflow at each time. Of several missed times, at most the latest is started."""

    longest_retry = 5.0

    def __init__(
        self,
        expression: str,
        zone: tzinfo,
        given: Json,
        *,
        skips_missed: bool = False,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._expression = _NICKNAMES.get(expression, expression)
        self._zone, self._given = zone, given
        self._skips_missed = skips_missed
        self._clock = clock

    def describe(self) -> str:
        return f"{self._times(self._clock()).explain()} ({self._zone})"

    def check(self) -> None:
        if next(self._times(self._clock()), None) is None:
            raise ConfigError(f"`{self._expression}` never comes", fix="check its day and month")

    async def probe(self) -> str:
        return f"next at {next(self._times(self._clock())):%Y-%m-%d %H:%M}"

    async def poll(self, intake: Intake) -> float:
        now, schedule = self._clock(), f"{self._expression} {self._zone}"
        cursor = stored if isinstance(stored := intake.cursor, dict) else {}
        # A new or edited schedule has missed nothing, and a clock that ran ahead must not mute one.
        if cursor.get("schedule") != schedule or cursor["done"] > now + _MISSED_AFTER_SECONDS:
            intake.advance({"schedule": schedule, "done": now})
        elif (due := self._latest(now)) > cursor["done"]:
            await self._start(intake, due, now)
            earlier = self._arrival(cursor["done"])
            if (held := intake.find(earlier.key)) and held.state in HELD:
                await intake.skip(earlier, "the next time came before it could start")
            intake.advance({"schedule": schedule, "done": due})
        # In the hour that is repeated, a time that has passed looks as if it were to come.
        coming = next((at for each in self._times(now) if (at := each.timestamp()) > now), now)
        return min(max(coming - self._clock(), 0.01), _LONGEST_SLEEP)

    async def aclose(self) -> None:
        pass

    async def _start(self, intake: Intake, due: float, now: float) -> None:
        if self._skips_missed and now - due > _MISSED_AFTER_SECONDS:
            await intake.skip(self._arrival(due), "no server was running at that time")
            return
        payload = payload_at(datetime.fromtimestamp(due, self._zone), self._given)
        await intake.take(self._arrival(due), payload)

    def _arrival(self, at: float) -> Arrival:
        label = f"{datetime.fromtimestamp(at, self._zone):%Y-%m-%d %H:%M:%S %Z}"
        return Arrival(f"time {int(at)}", label)

    def _latest(self, now: float) -> float:
        """Return the last time that is due by now, which may be this very second."""
        times = (each.timestamp() for each in self._times(int(now) + 0.5, reverse=True))
        return next((at for at in times if at <= now), 0)

    def _times(self, start: float, *, reverse: bool = False) -> CronSim:
        try:
            return CronSim(self._expression, datetime.fromtimestamp(start, self._zone), reverse)
        except CronSimError as error:
            raise ConfigError(
                f"`{self._expression}` is not a schedule: {str(error).lower()}",
                fix='give the minute, hour, day, month and weekday, as in "0 9 * * 1-5"',
            ) from None
