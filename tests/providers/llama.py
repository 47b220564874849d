"""A real llama-server, and the workflow that is run on it."""

import socket
import subprocess
import time
from contextlib import contextmanager, suppress

import httpx2

from tests.providers.servers import KEY

WORKFLOW = r"""
input: {type: object, required: [text], properties: {text: {type: string, maxLength: 500}}}
nodes:
  intent:
    op: LLM_CLASSIFY
    min_confidence: 0
    input: $in.text
    labels: [refund, delivery, other]
    learned: false
    out: $vars.intent
  order:
    op: LLM_EXTRACT
    min_confidence: 0
    input: $in.text
    schema: {type: object, required: [id], properties: {id: {type: string, pattern: '^A-\d{4}$'}}}
    out: $vars.order
  reply:
    op: LLM_WRITE
    input: $in.text
    instruction: Give this message a title of three words.
    max_words: 60
    out: $vars.reply
edges: [{from: intent, to: order}, {from: order, to: reply}]
output: {intent: $vars.intent, order: $vars.order.id, reply: $vars.reply}
"""


@contextmanager
def llama_server(gguf):
    """Yields its base URL."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings = {"model": gguf, "port": port, "api-key": KEY, "ctx-size": 2048}
    settings |= {"host": "127.0.0.1", "threads": 1, "parallel": 1, "cache-ram": 0}
    command = ["llama-server", "--no-warmup"]
    command += [str(part) for name, value in settings.items() for part in (f"--{name}", value)]
    with subprocess.Popen(command) as server:
        try:
            while not _is_ready(f"http://127.0.0.1:{port}/health"):
                assert server.poll() is None, "llama-server did not start"
                time.sleep(0.05)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


def _is_ready(url):
    with suppress(httpx2.TransportError):
        return httpx2.get(url, trust_env=False).is_success
    return False
