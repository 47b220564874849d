"""A project for the Run and Overview pages, with a hosted model that can be made to hesitate."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from json import dumps, loads

from tests.api.serving import Server
from tests.providers.servers import Answer, Ollama
from tests.support import Project

MARKUP = "<script>alert(1)</script><img src=x onerror=alert(2)>"

_WORKFLOWS = {
    "echo": """
input:
  type: object
  required: [text, count, urgent, team, customer, middle_name]
  $defs:
    address:
      type: object
      required: [city]
      properties: {city: {type: string}, zip: {type: string, pattern: "^[0-9]{5}$"}}
  properties:
    text: {type: string, maxLength: 500, description: What the customer wrote.}
    count: {type: integer, minimum: 1}
    price: {type: number}
    urgent: {type: boolean}
    team: {enum: [billing, tech]}
    currency: {enum: [EUR, USD], default: EUR}
    due: {type: string, format: date}
    seen_at: {type: string, format: date-time}
    middle_name: {type: [string, "null"]}
    constructor: {type: string}
    customer:
      type: object
      required: [name]
      properties: {name: {type: string}, address: {$ref: "#/$defs/address"}}
    tags: {type: array, maxItems: 3, items: {enum: [new, vip, late]}}
    lines:
      type: array
      maxItems: 5
      items: {type: object, required: [sku], properties: {sku: {type: string}}}
    rates: {type: object, additionalProperties: {type: number}}
    payment:
      anyOf:
        - type: object
          required: [kind, last4]
          properties: {kind: {const: card}, last4: {type: string}}
        - type: object
          required: [kind, iban]
          properties: {kind: {const: transfer}, iban: {type: string}}
    reference: {type: [string, integer]}
    extra: {}
nodes: {keep: {op: PACK, value: $in, out: $vars.kept}}
output: $vars.kept
""",
    "orders": """
input:
  type: object
  required: [text, amount]
  properties: {text: {type: string, maxLength: 500}, amount: {type: number}}
nodes:
  keep: {op: PACK, value: $in.text, out: $vars.text}
  approve: {op: HUMAN, ask: "Pay {{ $in.amount }}?"}
edges: [{from: keep, to: approve, when: $in.amount > 1000}]
output: {said: $vars.text, double: $in.amount * 2}
""",
    "mails": """
input:
  type: object
  required: [name, text]
  properties: {name: {type: string}, text: {type: string}, subject: {type: string}}
nodes: {keep: {op: PACK, value: $in.subject ?? $in.text, out: $vars.about}}
output: {about: $vars.about}
""",
    "replies": """
description: Draft a reply to a ticket.
input: {type: object, required: [text], properties: {text: {type: string, maxLength: 500}}}
nodes:
  draft: {op: LLM_WRITE, input: $in.text, instruction: Reply., max_words: 6, out: $vars.reply}
output: {reply: $vars.reply}
""",
    "wrong": "nodes: {keep: {op: PACK, value: $vars.nothing}}\noutput: 1",
}


class Hesitant(Ollama):
    """Stops half-way through each streamed reply, until `go` is released."""

    def __init__(self):
        super().__init__("clerk")
        self.RequestHandlerClass = _Handler
        self.go = threading.Semaphore(0)
        self.replies = []


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        model = self.server
        request = loads(self.rfile.read(int(self.headers["Content-Length"])))
        answer = Answer(model.replies.pop(0), fresh=50)
        self.send_response(200)
        if not request.get("stream"):
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(dumps(model.whole(answer)).encode())
            return
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for number, event in enumerate(model.events(answer, request)):
            if number == len(answer.pieces) // 2 + 1:
                model.go.acquire(timeout=60)
            self.wfile.write(event.encode())

    def log_message(self, *_):
        pass


@contextmanager
def open_shop(folder):
    project = Project(folder)
    for name, text in _WORKFLOWS.items():
        project.write(f"{name}.yaml", f"lattice: 1\nname: {name}\n{text}")
    with Hesitant() as model:
        settings = f'{{ model = "openai:clerk", base_url = "{model.url}" }}'
        project.write("lattice.toml", f"[models]\nSMALL_EXEC = {settings}")
        with Server(project) as server:
            server.model = model
            yield server
