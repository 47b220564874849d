import gzip
import json
import logging
import re
import time
from pathlib import Path
from urllib.parse import parse_qsl, quote, unquote, urlsplit

import pytest

from lattice import Runtime, Workflow
from tests.connectors.support import SECRET, all_that_is_kept, calling, run

AWKWARD = ["a/b", "../admin", "a?b=c#d", "x\r\nHost: y", "%2e%2e", "é &+", "@h", "{id}", "${HOME}"]


@pytest.fixture
def tool(project, site):
    def configure(endpoint, settings="", **kinds):
        method, path = endpoint.split()
        project.write("lattice.toml", f'[tools.t]\nhttp = "{method} {site.url}{path}"\n{settings}')
        calling(project, "t", **kinds)

    return configure


def hang_up(handler):
    handler.connection.close()


def test_arguments_stay_what_they_are_in_path_query_and_body(project, site, tool):
    tool("POST /orders/{id}/notes?v=1&q={q}", id="string", q="string", note="string")
    rows = [{"id": each, "q": each, "note": each} for each in AWKWARD]
    project.write("rows.jsonl", "\n".join(map(json.dumps, rows)))
    assert project.lattice("run", "flow.yaml", "--input", "rows.jsonl").status == 0
    assert len(site.seen) == len(AWKWARD)
    for seen in site.seen:
        given, url = json.loads(seen.body)["note"], urlsplit(seen.target)
        assert list(map(unquote, url.path.split("/"))) == ["", "orders", given, "notes"]
        assert parse_qsl(url.query) == [("v", "1"), ("q", given)]


@pytest.mark.parametrize("given", ["..", ".", "", " "])
def test_an_id_that_would_name_another_path_is_not_sent(project, site, tool, given):
    tool("DELETE /orders/{id}", id="string")
    assert (run(project, {"id": given})["error_code"], site.seen) == ("invalid_arguments", [])


def test_other_arguments_go_in_the_query_but_replace_none_of_it(project, site, tool):
    tool("GET /orders/{id}?tenant=a", id="number")
    run(project, {"id": 12.0, "tag": ["x", "y"], "open": True, "q": "", "no": None, "min": 1e-5})
    assert site.seen[0].target == "/orders/12?tenant=a&tag=x&tag=y&open=true&q=&min=0.00001"
    assert "already sets it" in run(project, {"id": 1, "Tenant": "b"})["error"]
    assert len(site.seen) == 1


def test_a_form_has_the_defaults_that_policies_saw(project, site, tool):
    schema = 'arguments.properties = { to = {}, dry = {}, unit = { default = "eur" } }'
    tool("POST /pay?dry={dry}", f'body = "form"\n{schema}')
    run(project, {"to": "a&b=c"})
    assert (site.seen[0].target, site.seen[0].body) == ("/pay", b"to=a%26b%3Dc&unit=eur")


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ('http = "GET http://{host}/x"', "only in the path"),
        ('http = "GET http://127.0.0.1{rest}"', "only in the path"),
        ('http = "GET ${BASE}{rest}"', "only in the path"),
        ('http = "GET http://127.0.0.1/x?{key}=1"', "only in the path"),
        ('http = "GET http://127.0.0.1/{{ id }}"', "no spaces"),
        ('http = "GET http://127.0.0.1/{{id}}"', "braces"),
        ('http = "http://127.0.0.1/x"', "GET, HEAD"),
        ('http = "GET file:///x"', "must begin with"),
        ('http = "GET http://127.0.0.1/", python = "a:b"', "one of `python`, `http`"),
        ('python = "a:b", timeout = 3', "only with `http`"),
        ('http = "GET http://127.0.0.1/", header = {}', "did you mean `headers`"),
        ('http = "GET http://127.0.0.1/", headers = { Host = "x" }', "sets Host itself"),
        (f'http = "GET http://127.0.0.1/", headers_env = {{ A = "{SECRET}" }}', "not its value"),
        ('http = "GET http://127.0.0.1/", result = { tpye = "string" }', "did you mean `type`"),
    ],
)
def test_a_wrong_setting_is_explained(project, settings, words):
    project.write("lattice.toml", f"[tools]\nt = {{ {settings} }}")
    calling(project, "t")
    said = project.lattice("check", "flow.yaml")
    assert (said.status, words in said.err, SECRET in said.err) == (2, True, False), said.err


def test_the_documented_tools_are_checked_with_no_secret_set(project):
    page = (Path(__file__).parents[2] / "docs" / "tools.md").read_text(encoding="utf-8")
    project.write("lattice.toml", re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1])
    calling(project, "refund", "{id: A-1, amount: 3}")
    assert project.lattice("check", "flow.yaml").status == 0
    calling(project, "refund", "{id: A-1, amount: 3, nite: x}", "checks: [$out.reciept != '']")
    said = project.lattice("check", "flow.yaml").out
    assert "`note`" in said and "`receipt`" in said


@pytest.mark.parametrize(
    ("reply", "value"),
    [
        ((204,), None),
        ((404, {"error": "none"}), None),
        ((200, b"00123", {"Content-Type": "text/plain"}), "00123"),
        ((200, b'\xef\xbb\xbf{"a": 1}'), {"a": 1}),
        ((200, b"caf\xe9", {"Content-Type": "text/plain; charset=iso-8859-1"}), "café"),
        ((200, '"é"'.encode(), {"Content-Type": "application/json; charset=iso-8859-1"}), "é"),
        ((200, b'"\xe9"', {"Content-Type": "application/json; charset=iso-8859-1"}), "é"),
        ((200, gzip.compress(b"[1]"), {"Content-Encoding": "gzip"}), [1]),
    ],
)
def test_results(project, site, tool, reply, value):
    tool("GET /x", "null_on = [404]")
    site.replies = [reply]
    line = run(project)
    assert (line["status"], line["output"]) == ("completed", value)


BOMB = gzip.compress(gzip.compress(b" " * 30_000_000, 1))
FAULTS = {
    "429": ((429,), "unavailable", 3, "failed", 3),
    "404": ((404, {"error": "no such order"}), "rejected", 1, "failed", 1),
    "503": ((503,), "unavailable", 3, "in_doubt", 1),
    "hang up": (hang_up, "unavailable", 3, "in_doubt", 1),
    "cut body": ((200, b"{", {"Content-Length": 9}), "unavailable", 3, "in_doubt", 1),
    "not JSON": ((200, b"{", {"Content-Type": "text/json"}), "invalid_result", 3, "in_doubt", 1),
    "binary": ((200, b"%PDF\xff\xfe"), "invalid_result", 3, "in_doubt", 1),
    "large": ((200, b"x" * 1001), "too_large", 3, "in_doubt", 1),
    "bomb": ((200, BOMB, {"Content-Encoding": "gzip, gzip"}), "too_large", 3, "in_doubt", 1),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_post_is_repeated_only_if_it_certainly_did_nothing(project, site, tool, fault):
    reply, code, gets, status, posts = FAULTS[fault]
    site.replies = [reply]
    tool("GET /x", "max_bytes = 1000")
    assert (run(project)["error_code"], len(site.seen)) == (code, gets)
    tool("POST /x", "max_bytes = 1000")
    assert (run(project)["status"], len(site.seen) - gets) == (status, posts)


def test_a_server_that_is_down_leaves_no_doubt(project, site, tool):
    tool("POST /x")
    site.close()
    line = run(project)
    assert line["status"] == "failed" and "could not reach 127.0.0.1" in line["error"]


def test_the_time_out_covers_a_reply_that_trickles(project, site, tool):
    def trickle(handler):
        handler.send(200, b"", {"Content-Length": 10**6})
        while True:
            handler.wfile.write(b" ")
            time.sleep(0.02)

    tool("POST /x", "timeout = 0.5")
    site.replies = [trickle]
    line = run(project)
    assert line["status"] == "in_doubt" and "within 0.5 s" in line["error"]


def test_attempts_share_a_key_heed_retry_after_and_keep_no_cookie(project, site, tool):
    times = []

    def busy(handler):
        times.append(time.monotonic())
        handler.send(429, b"", {"Retry-After": "0.3", "Set-Cookie": "a=b"})

    tool("PUT /x", 'effect = "idempotent"')
    site.replies = [
        busy,
        (409,),
        lambda handler: (times.append(time.monotonic()), handler.send(200)),
    ]
    assert [run(project)["status"] for _ in range(2)] == ["completed"] * 2
    first, second, third, other = (each.headers["Idempotency-Key"] for each in site.seen)
    assert first == second == third != other
    assert times[1] - times[0] >= 0.3
    assert not any("Cookie" in each.headers for each in site.seen)


@pytest.mark.parametrize(
    ("method", "status", "ending"),
    [("GET", 302, "failed"), ("POST", 307, "failed"), ("POST", 303, "in_doubt")],
)
def test_no_redirect_leaves_the_host(project, site, other_site, tool, method, status, ending):
    tool(f"{method} /x")
    site.replies = [(status, b"", {"Location": other_site.url})]
    assert (run(project)["status"], len(site.seen), other_site.seen) == (ending, 1, [])


@pytest.mark.parametrize(
    ("status", "then", "methods", "ending"),
    [
        (307, (200,), ["POST", "POST"], "completed"),
        (303, (200,), ["POST", "GET"], "completed"),
        (303, (429,), ["POST", "GET"], "in_doubt"),
        (302, (200,), ["POST"], "in_doubt"),
    ],
)
def test_a_redirected_post(project, site, tool, status, then, methods, ending):
    tool("POST /x")
    site.replies = [(status, b"", {"Location": "/y"}), then]
    assert (run(project)["status"], [each.method for each in site.seen]) == (ending, methods)


def test_a_missing_or_refused_secret_stops_a_batch_resumably(project, site, tool, monkeypatch):
    paid = []

    def guarded(handler):
        if is_known := handler.headers["Authorization"] == SECRET:
            paid.append(handler.path)
        handler.send(200 if is_known else 401)

    tool("POST /pay/{n}", 'headers_env = { Authorization = "ERP_LOGIN" }', n="integer")
    site.replies = [guarded]
    project.write("rows.jsonl", "\n".join(f'{{"n": {n}}}' for n in range(30)))
    command = ("run", "flow.yaml", "--input", "rows.jsonl", "--json")
    said = project.lattice(*command)
    assert (said.status, site.seen) == (2, []) and "export ERP_LOGIN=" in said.err
    monkeypatch.setenv("ERP_LOGIN", "two\nlines")
    assert "on one line" in project.lattice(*command).err
    monkeypatch.setenv("ERP_LOGIN", "a-wrong-one")
    for _ in range(2):
        assert "refused our credentials: 401" in project.lattice(*command).err
    assert len(site.seen) < 30
    monkeypatch.setenv("ERP_LOGIN", f"{SECRET}\n")
    lines = project.lattice(*command).lines
    assert [each["status"] for each in lines] == ["completed"] * 30
    assert sorted(paid) == sorted(f"/pay/{n}" for n in range(30))
    assert project.lattice("replay", lines[0]["run_id"]).status == 0


def test_a_long_retry_after_stops_the_run_and_does_not_sleep(project, site, tool):
    tool("POST /x")
    site.replies = [(429, b"", {"Retry-After": "7200"}), (200,)]
    assert "120 minutes" in project.lattice("run", "flow.yaml").err
    assert project.lattice("resume", "--json").line["status"] == "completed"


@pytest.mark.parametrize("status", [200, 400])
def test_an_echoed_secret_is_kept_nowhere(project, site, tool, monkeypatch, caplog, status):
    def echo(handler):
        token = handler.headers["Authorization"].split()[1]
        handler.send(
            status, {token: [handler.path], "long": "x" * 300 + token, "created_at": "eu-west-1"}
        )

    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv("ERP_LOGIN", f"Bearer {SECRET}")
    monkeypatch.setenv("MAPS", "an0ther/s3cr3t")
    monkeypatch.setenv("REGION", "eu-west-1")
    tool(
        "GET /${REGION}?api_key=${MAPS}&sort_key=created_at",
        'headers_env.Authorization = "ERP_LOGIN"',
    )
    site.replies = [echo]
    line = run(project)
    assert quote("an0ther/s3cr3t", safe="") in site.seen[0].target
    assert "s3cr3t" not in json.dumps(line) + all_that_is_kept(project) + caplog.text
    assert "/eu-west-1?api_key=[secret]&sort_key=created_at" in json.dumps(line)


@pytest.mark.parametrize(
    ("secret", "said", "kept"),
    [
        ("hunter2", "bad key hunter2, not hunter22", "bad key [secret], not hunter22"),
        ("Bearer secret", "Bearer scheme: secret", "Bearer scheme: [secret]"),
        ("sid=9f8e7d6c5b4a; lang=en", "no session 9f8e7d6c5b4a", "no session [secret]"),
        ("sk-live-0123456789", "wrong key sk-live-01…", "wrong key [secret]…"),
        ("Basic azN5LWszeS1rM3k6WA==", "no key k3y-k3y-k3y", "no key [secret]"),
    ],
)
def test_an_error_loses_short_secrets_and_pieces(
    project, site, tool, monkeypatch, secret, said, kept
):
    monkeypatch.setenv("ERP_LOGIN", secret)
    tool("GET /x", 'headers_env.Authorization = "ERP_LOGIN"')
    site.replies = [(400, said.encode())]
    assert run(project)["error"].endswith(f"400 Bad Request: {kept}")


def test_the_secrets_in_a_url(project, site, monkeypatch):
    monkeypatch.setenv("CHAT_WEBHOOK_URL", site.url.replace("//", "//me:pa%2Fss@") + "/T01/x7Kq9")
    project.write("lattice.toml", 'tools.t.http = "POST ${CHAT_WEBHOOK_URL}"')
    calling(project, "t")
    site.replies = [lambda handler: handler.send(200, [handler.path, *handler.headers.values()])]
    output = run(project)["output"]
    assert output.count("[secret]") == 2 and site.seen[0].headers["Authorization"] not in output


async def test_a_secret_that_is_rotated_is_masked_too(site, tool, monkeypatch):
    tool("GET /x", 'headers.Authorization = "Bearer ${ERP_LOGIN}"')
    site.replies = [lambda handler: handler.send(200, [handler.headers["Authorization"]])]
    async with Runtime() as runtime:
        for secret in (SECRET, "the-next-token"):
            monkeypatch.setenv("ERP_LOGIN", secret)
            assert (await runtime.run(Workflow.load("flow.yaml"))).output == ["[secret]"]


def test_a_python_tool_can_name_its_secrets(project, monkeypatch):
    monkeypatch.setenv("SHOP", SECRET)
    project.write("shop.py", "import os\ndef who() -> str: return 'I am ' + os.environ['SHOP']")
    project.write("lattice.toml", '[tools]\nt = { python = "shop:who", secrets_env = ["SHOP"] }')
    calling(project, "t")
    assert run(project)["output"] == "I am [secret]"
    assert SECRET not in all_that_is_kept(project)


def test_a_python_tools_error_loses_a_short_secret(project, monkeypatch):
    monkeypatch.setenv("SHOP", "hunter2")
    project.write("shop.py", "import os\ndef who() -> str: raise OSError(os.environ['SHOP'])")
    project.write("lattice.toml", '[tools]\nt = { python = "shop:who", secrets_env = ["SHOP"] }')
    calling(project, "t")
    assert "OSError: [secret]" in run(project)["error"]


def test_an_endpoint_is_known_by_its_address_and_not_its_name_or_headers(project, site):
    def status(name, path, settings=""):
        endpoint = f'http = "POST {site.url}{path}"'
        project.write("lattice.toml", f"[tools.{name}]\n{endpoint}\n{settings}")
        calling(project, name, id="string")
        project.write("row.json", '{"id": "A"}')
        return project.lattice("run", "flow.yaml", "--input", "row.json", "--json").line["status"]

    assert status("pay", "/pay") == "completed"
    assert status("settle", "/pay", 'headers = { Version = "2" }') == "repeat"
    assert (status("pay", "/refund"), len(site.seen)) == ("completed", 2)
