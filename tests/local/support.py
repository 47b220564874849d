import json

from lattice.contracts.models import Message, ModelRequest

TINY = "HuggingFaceTB/SmolLM2-135M-Instruct"


def record(**fields):
    return {"type": "object", "properties": fields, "required": list(fields)}


def request(text, schema=None, *, node="ask", system="Reply in JSON.", max_tokens=200, locale=None):
    messages = (Message("system", system), Message("user", text))
    schema = schema or record(answer={"type": "boolean"})
    return ModelRequest(node, messages, max_tokens, schema, text, locale)


async def answer(model, text, schema, **options):
    reply = await model.complete(request(text, schema, **options))
    assert reply.finish == "stop"
    assert 0 < reply.confidence <= 1
    return json.loads(reply.text)
