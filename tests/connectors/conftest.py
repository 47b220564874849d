import json
import threading
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


@dataclass
class Seen:
    method: str
    target: str
    headers: Message
    body: bytes


class Site(ThreadingHTTPServer):
    """Gives `replies` in turn, and the last one for ever. A function writes its own."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.seen = []
        self.replies = [(200, {"ok": True})]
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, *_):
        """Clients hang up on purpose."""

    def close(self):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append(Seen(self.command, self.path, self.headers, self.body))
        replies = self.server.replies
        reply = replies.pop(0) if len(replies) > 1 else replies[0]
        reply(self) if callable(reply) else self.send(*reply)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer

    def send(self, status, body=b"", headers=None):
        kind = {} if isinstance(body, bytes) else {"Content-Type": "application/json"}
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | kind | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def site():
    yield (made := Site())
    made.close()


@pytest.fixture
def other_site():
    yield (made := Site())
    made.close()
