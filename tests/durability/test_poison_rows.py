"""A row that kills its process is found, and fails alone."""

import json
import subprocess
import sys
import time

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="probes need Linux")

TOOLS = """
    import ctypes, os, resource, time
    from pathlib import Path

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    def look(n: int) -> int:
        time.sleep(0.02)
        if n == 5:
            ctypes.string_at(0)
        if n == 17:
            os.kill(os.getpid(), 9)
        if n == 30:
            os._exit(0)
        return n

    def wait(n: int) -> int:
        Path("waiting").touch()
        while Path("hold").exists():
            time.sleep(0.01)
        return n
    """


def batch_of(project, function, effect, numbers):
    project.write("risky.py", TOOLS)
    project.write(
        "lattice.toml", f'tools.t = {{ python = "risky:{function}", effect = "{effect}" }}'
    )
    project.workflow(
        """
        input: {type: object, required: [n], properties: {n: {type: integer}}}
        nodes: {a: {op: TOOL_CALL, tool: t, args: {n: $in.n}, out: $vars.a}}
        output: $vars.a
        """
    )
    project.write("rows.csv", "n\n" + "".join(f"{n}\n" for n in numbers))
    return "run", "flow.yaml", "--input", "rows.csv", "--out", "results.jsonl"


def exit_status(process):
    process.communicate(timeout=120)
    return process.returncode


def results(project):
    return [json.loads(line) for line in project.read_lines("results.jsonl")]


@pytest.mark.parametrize("effect", ["read", "idempotent"])
def test_among_concurrent_rows_only_the_guilty_fail(project, effect):
    command = batch_of(project, "look", effect, range(40))
    assert [exit_status(project.spawn(*command)) for _ in range(3)] == [-11, -11, 1]
    failed = {
        int(row["n"]): row["error"] for row in results(project) if row["status"] != "completed"
    }
    assert list(failed) == [5, 17, 30]
    assert "`t` kills its process on this input (signal 11" in failed[5]
    assert len(results(project)) == 40
    assert not list(project.folder.glob(".*partial*"))
    assert exit_status(project.spawn("resume", "--failed")) == 1


def test_a_once_call_that_crashes_stays_in_doubt(project):
    command = batch_of(project, "look", "once", [4, 5, 6])
    statuses = [exit_status(project.spawn(*command, "--concurrency", 1)) for _ in range(2)]
    assert statuses == [-11, 3]
    assert [row["status"] for row in results(project)] == ["completed", "in_doubt", "completed"]


def test_kills_from_outside_blame_no_row(project):
    command, hold = batch_of(project, "wait", "read", [1]), project.write("hold", "")
    for _ in range(4):
        process, waiting = project.spawn(*command), project.folder / "waiting"
        while not waiting.exists() and process.poll() is None:
            time.sleep(0.01)
        process.kill()
        assert exit_status(process) == -9
        waiting.unlink()
    hold.unlink()
    assert exit_status(project.spawn(*command)) == 0


def run_script(project, text):
    script = project.write("script.py", text)
    return subprocess.run([sys.executable, script], capture_output=True, text=True, check=False)


def test_a_request_that_kills_a_python_model_fails_alone(project):
    project.workflow(
        """
        input: {type: object, required: [text], properties: {text: {type: string}}}
        nodes:
          a: {op: LLM_WRITE, input: $in.text, max_words: 5, retry: {attempts: 1}, out: $vars.a}
        output: $vars.a
        """
    )
    project.write("rows.csv", "text\nfine\npoison\nalso fine\n")
    script = """
        import asyncio, os
        from lattice import Runtime, Workflow
        from lattice.models import ModelProfile, ModelReply

        class Fragile:
            profile = ModelProfile("fragile")

            async def complete(self, request):
                await asyncio.sleep(0.02)
                if "poison" in request.messages[-1].content:
                    os._exit(70)
                return ModelReply("Hello.")

        async def main():
            async with Runtime(models=Fragile()) as runtime:
                async for run in runtime.batch(Workflow.load("flow.yaml"), "rows.csv"):
                    print(run.status)

        asyncio.run(main())
        """
    ended = [run_script(project, script) for _ in range(3)]
    assert [each.returncode for each in ended] == [70, 70, 0]
    assert ended[-1].stdout.split() == ["completed", "failed", "completed"]


def test_a_document_that_kills_its_reader_fails_alone(project, monkeypatch):
    monkeypatch.setenv("LATTICE_CACHE", str(project.folder / "cache"))
    project.workflow("nodes: {a: {op: PACK, value: $in.text, out: $vars.a}}\noutput: $vars.a")
    for name, text in enumerate(["fine", "poison", "also fine", "more poison"]):
        project.write(f"post/{name}.txt", text)
    script = """
        import os
        from lattice.cli import app
        from lattice.tables import documents

        def fragile(name, content, *args, read=documents.read_document, **options):
            return os._exit(70) if b"poison" in content else read(name, content, *args, **options)

        documents.read_document = fragile
        app(["run", "flow.yaml", "--input", "post", "--out", "results.jsonl"])
        """
    assert [run_script(project, script).returncode for _ in range(3)] == [70, 1, 1]
    assert [row["status"] for row in results(project)] == ["completed", "failed"] * 2
    assert "reading it kills the process" in results(project)[1]["error"]
