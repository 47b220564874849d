"""An OpenAI-compatible server on loopback that replays a model's recorded answers.

    with serve(rows) as server:
        toml = "[models]\\n" + config(server, "MEDIUM_PLAN")

The answers were given to another prompt, so neither a shortlist nor examples change them.
"""

import json
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

USD_PER_MTOK = [30, 60]
"""GPT-4's price in 2023. Tokens are estimated as four bytes each."""


class Server(ThreadingHTTPServer):
    """An HTTP server that answers each text with its recorded reply."""

    request_queue_size = 128

    def __init__(self, answers: dict[str, Any]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answers = answers
        self.asked: list[str] = []
        self.url = f"http://127.0.0.1:{self.server_port}/v1"

    @property
    def calls(self) -> int:
        return len(self.asked)

    def text_in(self, message: str) -> str | None:
        """Return the longest recorded text among the message's first lines."""
        lines = message.rpartition("Text: ")[2].split("\n")
        starts = ("\n".join(lines[:end]).strip() for end in range(len(lines), 0, -1))
        return next((each for each in starts if each in self.answers), None)


class _Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        messages = json.loads(self.rfile.read(int(self.headers["content-length"])))["messages"]
        if (text := self.server.text_in(messages[-1]["content"])) is None:
            return self._send(404, {"error": {"message": "no answer is recorded for this text"}})
        self.server.asked.append(text)
        answer = self.server.answers[text]
        reply = json.dumps(answer if isinstance(answer, dict) else {"label": answer})
        usage = {
            "prompt_tokens": sum(len(each["content"].encode()) for each in messages) // 4,
            "completion_tokens": len(reply) // 4,
        }
        choice = {"message": {"role": "assistant", "content": reply}, "finish_reason": "stop"}
        return self._send(200, {"choices": [choice], "usage": usage})

    def _send(self, status: int, document: object) -> None:
        body = json.dumps(document).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        pass


@contextmanager
def serve(rows: Iterable[dict[str, Any]]) -> Iterator[Server]:
    """Serve rows that have `input.text`, and a label or a reply as `recorded.gpt-label`."""
    answers = {row["input"]["text"].strip(): row["recorded"]["gpt-label"] for row in rows}
    with Server(answers) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def config(server: Server, model_class: str) -> str:
    """Return a line for `[models]` in lattice.toml."""
    model = f'model = "openai:recorded", base_url = "{server.url}", usd_per_mtok = {USD_PER_MTOK}'
    return f"{model_class} = {{ {model} }}\n"
