import shutil
from pathlib import Path

import pytest

from lattice import Runtime
from lattice.models.local.files import locate
from tests.local.support import TINY
from tests.providers.llama import WORKFLOW, llama_server
from tests.providers.servers import KEY
from tests.providers.support import TEXT, collect, costs, text_of, toml

pytestmark = pytest.mark.model


async def run_on(project, settings):
    project.write("lattice.toml", f"[models]\nSMALL_EXEC = {toml(settings)}")
    async with Runtime() as runtime:
        run = await runtime.start(project.workflow(WORKFLOW), {"text": TEXT})
        tokens = await collect(runtime.tokens(run))
        run = await runtime.get(run)
    assert run.status == "completed", run.error
    reply = [
        token for token in tokens if (token.step, token.attempt) == ("reply", tokens[-1].attempt)
    ]
    assert reply[-1].kind == "committed"
    assert len(reply) > 3
    assert run.output["reply"] in text_of(reply)
    # The model is tiny, so its answers need not be right. Its decoder must keep them valid.
    assert {token.step for token in tokens if token.kind == "discarded"} <= {"reply"}
    return run


@pytest.mark.skipif(not shutil.which("llama-server"), reason="llama-server is not on the PATH")
async def test_one_workflow_on_llama_server_through_openai_and_litellm(project, monkeypatch):
    monkeypatch.setenv("LLAMA_KEY", KEY)
    with llama_server(locate(TINY, Path())) as url:
        settings = {"base_url": url, "api_key_env": "LLAMA_KEY", "usd_per_mtok": [1, 1]}
        for name in ("openai:tiny", "litellm:openai/tiny"):
            run = await run_on(project, settings | {"model": name})
            assert run.total_cost_usd == pytest.approx(run.tokens / 1e6)
    lines = (await costs(project, "--by", "model", "--json")).lines
    assert [line["unreported_calls"] for line in lines] == [0, 0]


async def test_the_embedded_model_streams_its_prose(project):
    await run_on(project, {"model": f"local:{TINY}", "threads": 1, "context_tokens": 2048})
