"""Loopback stand-ins for hosted providers. Each enforces its documented limits, and keeps a bill.

They share no code with the adapters, so that one mistake cannot be made on both sides.
"""

import json
import re
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "sk-made-up-for-these-tests"


@dataclass
class Refusal(Exception):
    status: int
    message: str
    headers: dict = field(default_factory=dict)
    body: str | None = None
    """Sent as it is, in place of the provider's usual form."""


@dataclass
class Answer:
    text: str
    finish: str = "stop"
    """`stop`, `length`, `refusal`, or a provider's own word."""
    fault: str | None = None
    """Half-way, the connection is `cut`, the stream `ends` in good order, or an `error` is sent."""
    fresh: int | None = None
    cache_read: int = 0
    cache_write: int = 0
    reasoning: int = 0

    @property
    def pieces(self):
        return re.findall(r"\s*\S{1,6}|\s+", self.text)

    @property
    def output(self):
        return len(self.pieces) + self.reasoning


class Provider(ThreadingHTTPServer):
    """`answer` is text, an `Answer` or a `Refusal`, or makes one of them from a request."""

    request_queue_size = 128
    path = "/v1/chat/completions"
    streams = True

    def __init__(self, model, host="127.0.0.1"):
        super().__init__((host, 0), _Handler)
        self.url = f"http://{host}:{self.server_port}/v1"
        self.model = model
        self.key = KEY
        self.answer = "refund"
        self.requests, self.times, self.refusals, self.billed = [], [], [], []
        self.lock = threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def serve(self, path, headers, request):
        self.requests.append(request)
        self.times.append(time.monotonic())
        if self.key and self.key not in (self.key_in(headers) or ""):
            raise Refusal(401, f"Incorrect API key provided: {self.key_in(headers)}")
        if path != self.path:
            raise Refusal(404, "Not found")
        if request["model"] != self.model:
            raise Refusal(404, f"model '{request['model']}' not found")
        self.check(request)
        answer = self.answer(request) if callable(self.answer) else self.answer
        if isinstance(answer, Refusal):
            raise Refusal(answer.status, answer.message, answer.headers, answer.body)
        answer = Answer(**vars(answer)) if isinstance(answer, Answer) else Answer(answer)
        if answer.fresh is None:
            answer.fresh = len(json.dumps([request["messages"], request.get("system")])) // 4
        self.billed.append(answer)
        return answer


def _require(holds, message):
    if not holds:
        raise Refusal(400, message)


def _walk(schema, depth=0):
    yield schema, depth
    for key in ("anyOf", "oneOf", "allOf"):
        for each in schema.get(key, ()):
            yield from _walk(each, depth)
    for each in [*schema.get("properties", {}).values(), *filter(None, [schema.get("items")])]:
        yield from _walk(each, depth + 1)


def _is(schema, kind):
    return kind in schema.get("type", ())


class OpenAI(Provider):
    def key_in(self, headers):
        return headers["Authorization"]

    def check(self, request):
        _require(
            request.get("stream") or "stream_options" not in request,
            "'stream_options' is only allowed when 'stream' is enabled",
        )
        _require(0 <= request.get("top_logprobs", 0) <= 20, "Invalid 'top_logprobs'")
        wanted = request.get("response_format") or {}
        if wanted.get("type") == "json_object":
            _require("json" in str(request["messages"]).lower(), "'messages' must mention JSON")
        if wanted.get("type") == "json_schema" and wanted["json_schema"].get("strict"):
            self.check_strict(wanted["json_schema"]["schema"])

    def check_strict(self, root):
        _require(root.get("type") == "object", "Invalid schema: the root must be an object")
        allowed = {"type", "enum", "const", "anyOf", "items", "pattern", "format", "description"}
        allowed |= {"properties", "required", "additionalProperties", "$ref", "$defs", "title"}
        allowed |= {"minimum", "maximum", "minItems", "maxItems", "multipleOf"}
        names, values = [], []
        for schema, depth in _walk(root):
            _require(schema.keys() <= allowed, f"Invalid schema: {schema.keys() - allowed}")
            _require("type" in schema or "anyOf" in schema, "Invalid schema: no type")
            _require(depth <= 10, "Invalid schema: too deep")
            if _is(schema, "array"):
                _require("items" in schema, "Invalid schema: no items")
            if _is(schema, "object"):
                fields = list(schema.get("properties", ()))
                _require(schema.get("additionalProperties") is False, "Invalid schema: open object")
                _require(sorted(schema["required"]) == sorted(fields), "Invalid schema: optional")
                names += fields
            values += map(str, schema.get("enum", ()))
        _require(len(names) <= 5000 and len(values) <= 1000, "Invalid schema: too many")
        _require(len("".join(names + values)) <= 120_000, "Invalid schema: too long")

    def error(self, refusal):
        return {"error": {"message": refusal.message, "type": "error", "code": None}}

    def usage(self, answer):
        prompt = answer.fresh + answer.cache_read + answer.cache_write
        return {
            "prompt_tokens": prompt,
            "completion_tokens": answer.output,
            "total_tokens": prompt + answer.output,
            "prompt_tokens_details": {
                "cached_tokens": answer.cache_read,
                "cache_write_tokens": answer.cache_write,
            },
            "completion_tokens_details": {"reasoning_tokens": answer.reasoning},
        }

    def whole(self, answer):
        field, finish = self._field_and_finish(answer)
        message = {"role": "assistant", "content": None, field: answer.text}
        choice = {"index": 0, "message": message, "finish_reason": finish}
        return self._frame("chat.completion", [choice]) | {"usage": self.usage(answer)}

    def events(self, answer, request):
        field, finish = self._field_and_finish(answer)
        deltas = [{"role": "assistant"}, *({field: piece} for piece in answer.pieces), {}]
        for delta in deltas:
            choice = {"index": 0, "delta": delta, "finish_reason": None if delta else finish}
            yield self.event(self._frame("chat.completion.chunk", [choice]))
        if request.get("stream_options", {}).get("include_usage"):
            last = self._frame("chat.completion.chunk", []) | {"usage": self.usage(answer)}
            yield self.event(last)
        yield "data: [DONE]\n\n"

    def event(self, data):
        return f"data: {json.dumps(data)}\n\n"

    def stream_error(self):
        return self.event(self.error(Refusal(500, "The server had an error")))

    def _frame(self, kind, choices):
        return {"id": "c", "object": kind, "created": 1, "model": self.model, "choices": choices}

    def _field_and_finish(self, answer):
        return ("refusal", "stop") if answer.finish == "refusal" else ("content", answer.finish)


class Ollama(OpenAI):
    """It wants no key, and knows only the older name of the token limit."""

    def __init__(self, model):
        super().__init__(model)
        self.key = None

    def check(self, request):
        _require("max_tokens" in request, "it would have written without a limit")
        wanted = request.get("response_format") or {}
        if wanted.get("type") == "json_schema":
            _require("json_schema" in wanted, "it would have ignored the schema")
            if any(
                "\\d" in s.get("pattern", "") for s, _ in _walk(wanted["json_schema"]["schema"])
            ):
                raise Refusal(500, "model runner has unexpectedly stopped")


class Anthropic(Provider):
    path = "/v1/messages"

    def key_in(self, headers):
        return headers["x-api-key"] or headers["Authorization"]

    def check(self, request):
        known = {"model", "max_tokens", "messages", "system", "stream", "output_config", "thinking"}
        _require(request.keys() <= known, f"{request.keys() - known}: not permitted")
        _require("max_tokens" in request, "max_tokens: Field required")
        roles = [message["role"] for message in request["messages"]]
        _require(roles[0] == roles[-1] == "user" and "system" not in roles, "messages: bad roles")
        _require(all(str(m["content"]).strip() for m in request["messages"]), "messages: empty")
        if wanted := request.get("output_config", {}).get("format"):
            _require(wanted["type"] == "json_schema", "output_config.format.type")
            self.check_schema(wanted["schema"])

    def check_schema(self, root):
        allowed = {"type", "enum", "const", "anyOf", "allOf", "items", "pattern", "format"}
        allowed |= {"properties", "required", "additionalProperties", "minItems", "description"}
        optional = unions = 0
        for schema, _ in _walk(root):
            _require(schema.keys() <= allowed, f"schema: {schema.keys() - allowed} not supported")
            _require(("anyOf" in schema) != ("type" in schema), "schema: give a type or anyOf")
            _require(schema.get("minItems", 0) <= 1, "schema: minItems must be 0 or 1")
            values = schema.get("enum", ())
            _require(not any(isinstance(v, dict | list) for v in values), "schema: complex enum")
            if _is(schema, "object"):
                _require(schema.get("additionalProperties") is False, "schema: open object")
                optional += len(schema["properties"].keys() - set(schema.get("required", ())))
            unions += "anyOf" in schema or isinstance(schema["type"], list)
        _require(optional <= 24 and unions <= 16, "schema is too complex for compilation")

    def error(self, refusal):
        kind = {429: "rate_limit_error", 529: "overloaded_error"}.get(refusal.status, "api_error")
        return {"type": "error", "error": {"type": kind, "message": refusal.message}}

    def whole(self, answer):
        thinking = [{"type": "thinking", "thinking": "Hm."}] if answer.reasoning else []
        reasons = {"stop": "end_turn", "length": "max_tokens"}
        return {
            "id": "msg",
            "type": "message",
            "role": "assistant",
            "model": self.model,
            "content": [*thinking, {"type": "text", "text": answer.text}],
            "stop_reason": reasons.get(answer.finish, answer.finish),
            "usage": {
                "input_tokens": answer.fresh,
                "cache_read_input_tokens": answer.cache_read,
                "cache_creation_input_tokens": answer.cache_write,
                "output_tokens": answer.output,
                "output_tokens_details": {"thinking_tokens": answer.reasoning},
            },
        }

    def events(self, answer, request):
        whole = self.whole(answer)
        written = {k: whole["usage"].pop(k) for k in ("output_tokens", "output_tokens_details")}
        opening = {
            "content": [],
            "stop_reason": None,
            "usage": whole["usage"] | {"output_tokens": 1},
        }
        yield self.event("message_start", message=whole | opening)
        yield self.event("content_block_start", index=0, content_block={"type": "text", "text": ""})
        for piece in answer.pieces:
            delta = {"type": "text_delta", "text": piece}
            yield self.event("content_block_delta", index=0, delta=delta)
        yield self.event("content_block_stop", index=0)
        yield self.event(
            "message_delta", delta={"stop_reason": whole["stop_reason"]}, usage=written
        )
        yield self.event("message_stop")

    def event(self, kind, **data):
        return f"event: {kind}\ndata: {json.dumps({'type': kind} | data)}\n\n"

    def stream_error(self):
        return self.event("error", error={"type": "overloaded_error", "message": "Overloaded"})


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def do_POST(self):
        server = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        try:
            with server.lock:
                answer = server.serve(self.path, self.headers, request)
        except Refusal as refusal:
            server.refusals.append(refusal)
            self._send(
                refusal.status, refusal.headers, [refusal.body or json.dumps(server.error(refusal))]
            )
            return
        if request.get("stream") and server.streams:
            headers = {"Content-Type": "text/event-stream"}
            parts = list(server.events(answer, request))
            half = parts[: (len(parts) - 3) // 2 + 1] + [server.stream_error()] * (
                answer.fault == "error"
            )
        else:
            headers, parts = {}, [json.dumps(server.whole(answer))]
            half = [parts[0][: len(parts[0]) // 2]]
        self._send(200, headers, half if answer.fault else parts, is_cut=answer.fault == "cut")

    def _send(self, status, headers, parts, is_cut=False):
        self.send_response(status)
        usual = {"Content-Type": "application/json", "Transfer-Encoding": "chunked"}
        for name, value in (usual | headers).items():
            self.send_header(name, value)
        self.end_headers()
        chunks = [b"%x\r\n%s\r\n" % (len(part), part) for part in map(str.encode, parts)]
        self.wfile.write(b"".join(chunks) + (b"" if is_cut else b"0\r\n\r\n"))
        self.close_connection = is_cut

    def log_message(self, *_):
        pass
