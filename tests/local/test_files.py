"""Finding, downloading and converting models. The hub is a mock on loopback."""

import hashlib
import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from huggingface_hub import HfApi, ModelInfo, hf_hub_download

from lattice.lir.errors import ConfigError
from lattice.models.local import LocalModel, files
from tests.local.support import TINY, request

pytestmark = pytest.mark.model

REVISION = "a" * 40
FLOW = """
nodes:
  ask:
    op: LLM_CLASSIFY
    input: Hello
    labels: [greeting, insult]
    learned: false
    min_confidence: 0
    out: $vars.a
output: $vars.a
"""


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server
        hub.seen.append(self.path)
        name = self.path.rpartition("/")[2]
        if self.path == "/api/models/acme/tiny":
            siblings = [{"rfilename": each} for each in hub.files]
            body = json.dumps({"id": "acme/tiny", "sha": REVISION, "siblings": siblings}).encode()
        elif name in hub.files:
            body = hub.files[name]
        else:
            self.send_response(404)
            self.send_header("X-Error-Code", "RepoNotFound")
            self.end_headers()
            return
        self.send_response(200)
        self.send_header("X-Repo-Commit", REVISION)
        self.send_header("ETag", hashlib.sha256(name.encode()).hexdigest())
        self.send_header("Content-Length", str(len(body) // 2 if self.breaks(name) else len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[: len(body) // 2] if self.breaks(name) else body)

    do_HEAD = do_GET

    def breaks(self, name):
        return self.server.breaks and self.command == "GET" and name.endswith(".gguf")

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(project, cache):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.files, server.seen, server.breaks = {}, [], False
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        project.workflow(FLOW)

        def run(name):
            project.write("lattice.toml", f'[models]\nSMALL_EXEC = "local:{name}"')
            endpoint = f"http://127.0.0.1:{server.server_port}"
            settings = {"HF_ENDPOINT": endpoint, "HF_HUB_CACHE": str(cache / "hub")}
            env = os.environ | settings | {"NO_PROXY": "127.0.0.1", "HF_HOME": str(cache / "hf")}
            process = project.spawn("run", "flow.yaml", "--input", "{}", env=env)
            said = " ".join(" ".join(process.communicate()).split())
            assert "Traceback" not in said
            return process.returncode, said

        server.run = run
        yield server
        server.shutdown()


def large_files(folder):
    return [each for each in folder.rglob("*") if each.is_file() and each.stat().st_size > 10**5]


def test_a_failed_download_leaves_no_half_file_and_a_whole_one_needs_no_network(hub, gguf, cache):
    hub.files = {"tiny-Q8_0.gguf": gguf.read_bytes(), "tiny-Q2_K.gguf": b"not this one"}
    hub.breaks = True
    status, said = hub.run("acme/tiny:q8_0")
    assert status != 0 and "the download failed" in said
    assert large_files(cache) == []
    hub.breaks = False
    assert hub.run("acme/tiny:q8_0")[0] == 0
    hub.seen.clear()
    assert hub.run("acme/tiny:q8_0")[0] == 0
    assert hub.seen == []


def test_names_that_lead_nowhere_say_what_to_do(hub):
    hub.files = {"tiny-Q3_K.gguf": b"", "tiny-Q2_K.gguf": b""}
    assert "`tiny-Q2_K.gguf`, `tiny-Q3_K.gguf`" in hub.run("acme/tiny")[1]
    assert "no such model" in hub.run("acme/tyni")[1]


@pytest.mark.parametrize("name", ["acme/tiny", "acme/tiny:Q4_K_M", "acme/tiny:tiny-Q4_K_M.gguf"])
def test_drafts_and_other_companions_are_not_taken_for_the_model(name, cache, monkeypatch):
    companions = ["mtp-tiny-Q8_0", "dflash-tiny-Q4_K_M", "MTP/tiny-MTP-Q4_K_M", "eagle3-tiny-Q8_0"]
    companions += ["imatrix", "tiny.imatrix", "mmproj-Q8_0"]
    assert downloaded(name, [*companions, "tiny-Q4_K_M"], monkeypatch) == "tiny-Q4_K_M.gguf"


def test_a_model_may_be_named_for_its_draft_head_or_its_matrix(cache, monkeypatch):
    for number, stem in enumerate(["tiny-MTP-Q8_0", "tiny-imatrix-Q4_K_M"]):
        assert downloaded(f"acme/tiny{number}", [stem, "imatrix"], monkeypatch) == f"{stem}.gguf"


def downloaded(name, stems, monkeypatch):
    about = ModelInfo(id=name, siblings=[{"rfilename": f"{stem}.gguf"} for stem in stems])
    monkeypatch.setattr(HfApi, "model_info", lambda *_, **__: about)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda _, file, **__: file)
    return str(files.locate(name, Path()))


def test_another_architecture_is_refused_before_its_weights_are_fetched(hub):
    hub.files = dict.fromkeys(["tokenizer.json", "tokenizer_config.json"], b"{}")
    hub.files |= {"config.json": b'{"model_type": "mamba"}', "model.safetensors": b"weights"}
    said = hub.run("acme/tiny")[1]
    assert "`mamba`" in said and "GGUF" in said
    assert not any("safetensors" in path for path in hub.seen)


async def test_a_folder_converts_once_and_a_damaged_one_leaves_nothing(
    gguf, cache, tmp_path, capfd
):
    folder = tmp_path / "weights"
    folder.mkdir()
    for name in ("config.json", "tokenizer.json", "tokenizer_config.json"):
        (folder / name).symlink_to(hf_hub_download(TINY, name, revision=revision_of(gguf)))
    weights = Path(hf_hub_download(TINY, "model.safetensors", revision=revision_of(gguf)))
    with weights.open("rb") as stream:
        (folder / "model.safetensors").write_bytes(stream.read(10**8))
    model = LocalModel("weights", base=tmp_path, context_tokens=256)
    with pytest.raises(ConfigError, match="damaged"):
        await model.prepare()
    assert large_files(cache) == []

    (folder / "model.safetensors").unlink()
    (folder / "model.safetensors").symlink_to(weights)
    capital = {"enum": ["Berlin", "Madrid", "Paris", "Rome", "Oslo", "Lima"]}
    # Weights in the wrong order would still load, and know nothing.
    reply = await model.complete(request("What is the capital of France?", capital))
    assert reply.text == '"Paris"' and reply.confidence > 0.5
    await model.aclose()
    (converted,) = large_files(cache)
    written = converted.stat().st_mtime_ns
    await model.prepare()
    await model.aclose()
    assert converted.stat().st_mtime_ns == written
    assert "Converting" not in capfd.readouterr().err  # Only a terminal gets a progress bar.


def revision_of(gguf):
    return gguf.stem.split("-")[-2]


@pytest.mark.parametrize(
    ("name", "message"), [("none.gguf", "there is no model at"), ("notes.gguf", "cannot load")]
)
async def test_a_path_that_is_no_model_is_a_config_error(project, cache, name, message):
    project.write("notes.gguf", "These are not weights.")
    with pytest.raises(ConfigError, match=message):
        await LocalModel(name, base=project.folder).prepare()
