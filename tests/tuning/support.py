"""Small workflows, and a server on loopback that gives the answers which a test sets."""

import csv
import json
import math
import threading
from contextlib import contextmanager

from tests.ladder.support import ChatServer, completion, rejection

TEXT = "input: {type: object, required: [text], properties: {text: {type: string}}}\n"
TEAM = {"op": "LLM_CLASSIFY", "labels": ["billing", "tech", "sales"], "min_confidence": 0.5}
ORDER = {
    "op": "LLM_EXTRACT",
    "schema": {
        "type": "object",
        "properties": {"order": {"type": "string"}, "amount": {"type": "number"}},
    },
    "quote": ["order", "amount"],
}


class Unsure(str):
    pass


@contextmanager
def model_for(project):
    """Yields the answers to fill in, by text. A call costs $0.01."""
    answers = {}

    def respond(request):
        asked = request["messages"][-1]["content"]
        known = [text for text in answers if text in asked]
        if not known:
            return rejection(404, "no such text")
        if (answer := answers[max(known, key=len)]) is None:
            return rejection(503, "down")
        reply = json.dumps(answer if isinstance(answer, dict) else {"label": answer})
        token = {"token": reply, "logprob": math.log(0.2 if isinstance(answer, Unsure) else 0.9)}
        return completion(reply, logprobs={"content": [token]})

    with ChatServer() as server:
        server.respond = respond
        server.socket.listen(128)
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        model = f'model = "openai:desk", base_url = "{server.url}", usd_per_mtok = [0, 1000]'
        project.write("lattice.toml", f"[models]\nSMALL_EXEC = {{ {model} }}\n")
        try:
            yield answers
        finally:
            server.shutdown()
            thread.join()


def flow(project, nodes, output, edges=(), name="flow", given=TEXT):
    """Each LLM node reads the text, asks no head, and writes the variable of its own name."""
    usual = {"input": "$in.text", "learned": False}
    full = {
        key: {"out": f"$vars.{node.get('corrects', key)}"}
        | (usual if node["op"].startswith("LLM") else {})
        | node
        for key, node in nodes.items()
    }
    parts = {"nodes": full, "edges": list(edges), "output": output}
    project.workflow(given + "".join(f"{k}: {json.dumps(v)}\n" for k, v in parts.items()), name)


def write_rows(project, name, rows):
    project.write(name, "".join(json.dumps(each) + "\n" for each in rows))


def labelled(project, pairs, name="data.jsonl"):
    write_rows(project, name, [{"input": text, "expected": each} for text, each in pairs])


def read_rows(project, name):
    return [json.loads(line) for line in project.read_lines(name)]


@contextmanager
def editing(path):
    """A CSV file's rows, by their text, to be changed and saved."""
    with open(path, encoding="utf-8-sig", newline="") as file:  # noqa: PTH123
        rows = list(csv.DictReader(file))
    yield {row.get("text") or row["input"]: row for row in rows}
    with open(path, "w", encoding="utf-8", newline="") as file:  # noqa: PTH123
        writer = csv.DictWriter(file, dict.fromkeys(name for row in rows for name in row))
        writer.writeheader()
        writer.writerows(rows)
