import json
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TEXT = "Please refund 40 on order A-1234."
GOOD = {"order_id": "A-1234", "amount": 40}
INTENT = {"op": "LLM_CLASSIFY", "labels": ["refund", "other"]}


def record(required=True, **fields):
    typed = {name: {"type": v} if isinstance(v, str) else v for name, v in fields.items()}
    return {"type": "object", "properties": typed, "required": list(fields) if required else []}


def extract(schema, **settings):
    return {"op": "LLM_EXTRACT", "schema": schema} | settings


def escalating(node, *causes):
    return node | {"escalate": [{"to": "MEDIUM_PLAN", "after": list(causes)}]}


CLAIM = extract(
    record(order_id={"type": "string", "pattern": r"^A-\d{4}$"}, amount="number"),
    quote=["order_id", "amount"],
)


def prompt_of(request):
    return "\n".join(message.content for message in request.messages)


@dataclass
class Response:
    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)
    is_cut: bool = False


def completion(content, finish="stop", prompt_tokens=50, refusal=None, **choice):
    text = json.dumps(content) if isinstance(content, dict) else content
    message = {"role": "assistant", "content": text, "refusal": refusal}
    usage = {"prompt_tokens": prompt_tokens, "completion_tokens": 10}
    choices = [{"message": message, "finish_reason": finish} | choice]
    return Response({"choices": choices, "usage": usage})


def rejection(status, message, **headers):
    return Response({"error": {"message": message}}, status, headers)


class ChatServer(ThreadingHTTPServer):
    """A chat completions server on loopback. `respond` is a `Response`, or makes one."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.respond = completion("refund")
        self.bodies = []
        self.headers = []


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.bodies.append(request)
        self.server.headers.append(dict(self.headers))
        respond = self.server.respond
        response = respond(request) if callable(respond) else respond
        is_page = isinstance(response.body, str)
        body = (response.body if is_page else json.dumps(response.body)).encode()
        self.send_response(response.status)
        self.send_header("Content-Type", "text/html" if is_page else "application/json")
        self.send_header("Content-Length", str(len(body)))
        for name, value in response.headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if response.is_cut else body)

    def log_message(self, *arguments):
        pass
