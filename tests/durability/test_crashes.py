"""A quick, seeded part of `benchmarks/crashes.py`, and proof that its audit can fail."""

import pytest

from lattice.runtime.driving.log import RunLog
from lattice.runtime.reading.history import History
from tests.durability.crashing import Trial


@pytest.mark.parametrize(
    ("seed", "stride", "options"),
    [(9, 17, {}), (18, 37, {}), (14, 23, {"batch": True}), (7, 11, {"failing": True})],
)
def test_a_killed_run_ends_as_if_it_had_not_been(seed, stride, options, tmp_path):
    trial = Trial(seed, tmp_path, **options)
    trial.kill_everywhere(stride)
    assert trial.kills.total() >= 5


@pytest.mark.parametrize(("seed", "stride", "batch"), [(12, 7, False), (20, 23, True)])
def test_a_full_disk_is_an_error_and_the_run_goes_on_once_freed(seed, stride, batch, tmp_path):
    trial = Trial(seed, tmp_path, batch=batch, fills_disk=True)
    trial.kill_everywhere(stride)
    assert trial.kills["with the disk full"] >= 3


@pytest.mark.parametrize(
    ("part", "method", "broken", "finding"),
    [
        (History, "interrupted_calls", lambda self: [], "paid twice"),
        (RunLog, "commit", lambda self: None, "a finished call was lost|neither a result"),
    ],
)
def test_the_audit_catches_sabotage(part, method, broken, finding, tmp_path, monkeypatch):
    trial = Trial(1, tmp_path, batch=method == "commit")
    monkeypatch.setattr(part, method, broken)
    with pytest.raises(AssertionError, match=finding):
        trial.kill_everywhere(3)
