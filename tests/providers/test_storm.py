import pytest

from tests.providers.storm import Weather, reply_to, run_batch, usd_for
from tests.providers.support import costs

ROWS, RPM = 1000, 7200


async def test_a_thousand_rows_with_one_call_in_five_failing(hosted):
    server = hosted.server
    server.answer = weather = Weather(server, RPM, wait=0.005)
    runs, committed = await run_batch(hosted, ROWS, RPM)

    assert 0.15 < 1 - weather.outcomes["ok"] / len(server.requests) < 0.25
    right = {run.run_id: reply_to(n) for n, run in enumerate(runs) if run.status == "completed"}
    assert right == committed == {run.run_id: run.output for run in runs if run.output}
    assert [run.error_code for run in runs if run.error] == ["unavailable"] * (ROWS - len(right))
    assert len(right) >= 980
    assert sum(run.model_calls for run in runs) == len(server.requests)

    for number, at in enumerate(server.times):  # A second's worth may go at once.
        assert number <= (at - server.times[0] + 1) * RPM / 60 + 8

    line = (await costs(hosted.project, "--by", "workflow", "--json")).line
    assert line["cost_usd"] >= usd_for(server.billed)
    assert line["cost_usd"] == pytest.approx(sum(run.total_cost_usd for run in runs))
    assert line["unreported_calls"] == sum(weather.outcomes[f] for f in ("cut", "ends"))
    answered = [each for each in server.billed if each.fault is None]
    assert line["cost_usd"] - line["unreported_cost_usd"] == pytest.approx(usd_for(answered))
    shown = (await costs(hosted.project)).out
    assert "Total: up to $" in shown and "of the total is an upper bound" in shown
