"""Secrets from the environment stay out of results, prompts, streams and the journal."""

import asyncio
import base64

import pytest

from lattice import AgentResult, BaseAgent, Runtime, tool
from lattice.models import ModelProfile, ModelReply

TOKEN = "tk_7Qw/93+LmZx01"
LOOK = "nodes: {a: {op: TOOL_CALL, tool: look, out: $vars.a}}\noutput: $vars.a"


async def result_of(project, value):
    async with Runtime(tools={"look": tool(lambda: value, effect="read")}) as runtime:
        return (await runtime.run(project.workflow(LOOK))).output


def stored(project):
    return b"".join(f.read_bytes() for f in project.folder.glob(".lattice/journal.d*[bl]"))


@pytest.mark.parametrize(
    ("name", "value", "secret"),
    [
        ("ERP_TOKEN", TOKEN, TOKEN),
        ("mailPassword", "correct-horse-battery", "correct-horse-battery"),
        ("AWS_SECRET_ACCESS_KEY", "/aBcDeFg+HiJkLmN", "/aBcDeFg+HiJkLmN"),
        ("PGPASSWORD", "winter2031!", "winter2031!"),
        ("BANK_KEY_2", "480193756201948", "480193756201948"),
        ("DATABASE_URL", "postgresql://app:s3cret-pw@db/app", "s3cret-pw"),
    ],
)
async def test_a_secret_is_masked_in_a_result(project, monkeypatch, name, value, secret):
    monkeypatch.setenv(name, value)
    output = await result_of(project, {"notes": [f"sent with {secret}."]})
    assert output == {"notes": ["sent with [secret]."]}
    assert secret.encode() not in stored(project)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("GIT_AUTHOR_EMAIL", "desk7@example.com"),
        ("SORT_KEY", "address_line_2"),
        ("DB_PASSWORD", "postgres"),
        ("MAX_TOKENS", "10000000"),
        ("API_KEY", "1234"),
        ("TOKEN_URL", "https://example.com/oauth2?a=1"),
        ("GOOGLE_APPLICATION_CREDENTIALS", "/srv/desk2/service.json"),
        ("TURKEY_OFFICE", "Istanbul 34000"),
    ],
)
async def test_an_ordinary_value_is_left_as_it_is(project, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    result = {"kind": value, "text": f"kind: {value}, as before"}
    assert await result_of(project, result) == result


async def test_a_plain_word_is_masked_where_it_is_labelled_as_a_secret(project, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "swordfish")
    result = {
        "dish": "swordfish",
        "password": "swordfish",
        "url": "ftp://a:swordfish@b?pass=swordfish",
    }
    masked = {
        "dish": "swordfish",
        "password": "[secret]",
        "url": "ftp://a:[secret]@b?pass=[secret]",
    }
    assert await result_of(project, result) == masked


@pytest.mark.parametrize("user", ["a", "ab", "abc"])
async def test_a_secret_is_masked_inside_base64(project, monkeypatch, user):
    monkeypatch.setenv("ERP_TOKEN", TOKEN)
    output = await result_of(project, base64.b64encode(f"{user}:{TOKEN}".encode()).decode())
    before, after = output.split("[secret]")
    assert len(before) <= 6 and len(after) <= 3


async def test_a_tenant_in_a_header_is_no_secret(project, monkeypatch):
    headers = 'headers_env = { X-Tenant-Id = "WHO", X-Signature = "SIGNED" }'
    project.write("lattice.toml", f'[tools.erp]\nhttp = "GET http://127.0.0.1/"\n{headers}')
    monkeypatch.setenv("WHO", "north-0042")
    monkeypatch.setenv("SIGNED", "a81f07c2e9")
    assert await result_of(project, ["north-0042", "a81f07c2e9"]) == ["north-0042", "[secret]"]


class Echoing(BaseAgent):
    """Writes the token a character at a time, as a model and as an agent."""

    profile = ModelProfile("echoing")
    effect = "read"
    text = f"Use {TOKEN} or tk_7"

    async def complete(self, request):
        for character in self.text:
            await request.on_text(character)
        return ModelReply(self.text)

    async def execute(self, task, context=None):
        return AgentResult(self.text)

    async def stream(self, task, context=None):
        for character in self.text:
            yield character


@pytest.mark.parametrize(
    "node", ["op: LLM_WRITE, input: hi, max_words: 9", "op: AGENT, agent: echo, task: hi"]
)
async def test_a_secret_that_comes_in_pieces_is_masked_in_the_stream(project, monkeypatch, node):
    monkeypatch.setenv("ERP_TOKEN", TOKEN)
    flow = project.workflow(f"nodes: {{a: {{{node}, out: $vars.a}}}}\noutput: $vars.a")

    async def read(tokens):
        return "".join([token.text async for token in tokens])

    async with Runtime(models=Echoing("model"), agents=[Echoing("echo")]) as runtime:
        reading = asyncio.create_task(read(runtime.tokens()))
        run = await runtime.run(flow)
    assert run.output == await reading == "Use [secret] or tk_7"
    assert TOKEN.encode() not in stored(project)
