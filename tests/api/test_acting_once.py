"""An action names what it saw, so a repeat of it, or a second person's, does nothing."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.api.desk import act, calls, open_gate, refusal

CHANGED = (409, "changed")


def post(desk, path, key=None, **request):
    headers = {"idempotency-key": key} if key else {}
    params = {"wait": 50, **request.pop("params", {})}
    return desk.api.post(path, headers=headers, params=params, **request)


def send(desk, content, key, workflow="pay.yaml", **options):
    params = {"workflow": workflow, "filename": "once.csv", **options}
    return post(desk, "/batches", key, params=params, content=content)


def together(request, times=4):
    with ThreadPoolExecutor(times) as threads:
        return list(threads.map(lambda _: request(), range(times)))


def test_a_batch_that_is_to_run_again_does_so_once_for_each_key(desk):
    open_gate(desk, "anew")
    content = b"gate\nanew\n"
    replies = together(lambda: send(desk, content, "anew-1", again=True))
    replies.append(send(desk, content, "anew-1", again=True))
    assert sorted(each.status_code for each in replies) == [200, 200, 200, 200, 201]
    assert (len({each.json()["batch_id"] for each in replies}), calls(desk, "anew")) == (1, 1)
    assert refusal(send(desk, content + b"anew\n", "anew-1", again=True)) == (409, "key_reused")
    send(desk, content, "anew-2", again=True)
    assert calls(desk, "anew") == 2


def test_a_late_repeat_of_a_start_does_not_put_its_cap_back(desk):
    content = b"n\n71\n"
    batch_id = send(desk, content, "late", "flow.yaml", max_tokens=900).json()["batch_id"]
    post(desk, f"/batches/{batch_id}/resume", json={"max_tokens": 10})
    assert send(desk, content, "late", "flow.yaml", max_tokens=900).json()["max_tokens"] == 10


def test_a_batch_is_retried_or_cancelled_only_as_it_was_seen(desk):
    batch = send(desk, b"gate\nseen-batch\n", None, "need.yaml").json()
    path, seen = f"/batches/{batch['batch_id']}", {"version": batch["version"]}
    replies = together(lambda: post(desk, f"{path}/resume", json={"failed": True, **seen}))
    assert sorted(each.status_code for each in replies) == [200, 409, 409, 409]
    assert refusal(post(desk, f"{path}/cancel", json=seen)) == CHANGED


def test_a_run_is_resumed_once(desk):
    run = desk.run("need.yaml", {"gate": "seen-run"})
    first, second = (
        act(desk, run["run_id"], "resume", failed=True, version=run["version"]) for _ in range(2)
    )
    assert (first.json()["status"], refusal(second)) == ("failed", CHANGED)
    assert desk.api.get(f"/runs/{run['run_id']}").json()["version"] == first.json()["version"]


def test_a_cancel_is_refused_if_the_run_has_acted_since_and_is_otherwise_safe_to_repeat(desk):
    run = desk.run("lose.yaml", {"gate": "stale"})
    now = act(desk, run["run_id"], "resolve", verdict="retry").json()
    assert refusal(act(desk, run["run_id"], "cancel", version=run["version"])) == CHANGED
    for _ in range(2):
        cancelled = act(desk, run["run_id"], "cancel", version=now["version"]).json()
        assert cancelled["state"] == "cancelled_in_doubt"


def test_a_resolve_settles_only_the_attempt_that_it_names(desk):
    run_id, other = (desk.run("lose.yaml", {"gate": x})["run_id"] for x in ("named", "named-2"))
    (doubt,) = desk.api.get(f"/runs/{run_id}/progress").json()["doubts"]
    body = {"verdict": "retry", "request_id": doubt["request_id"]}
    assert refusal(act(desk, other, "resolve", **body)) == (404, "unknown_request")
    assert act(desk, run_id, "resolve", **body).json()["status"] == "in_doubt"
    assert refusal(act(desk, run_id, "resolve", **body)) == CHANGED
    assert calls(desk, "named") == 2
    for each in (run_id, other):
        act(desk, each, "cancel")


@pytest.mark.parametrize("key", ["fork-key", None])
def test_a_fork_that_pays_is_made_once(desk, key):
    open_gate(desk, gate := f"forked-{key}")
    run = desk.run("pay.yaml", {"gate": gate})
    body = {"at": "call", "allow_effects": True, "version": run["version"]}
    replies = together(lambda: post(desk, f"/runs/{run['run_id']}/fork", key, json=body))
    assert len({each.json()["run_id"] for each in replies if each.is_success}) == 1
    assert sum(each.is_success for each in replies) == (4 if key else 1)
    assert calls(desk, gate) == 2
