"""Lowers the four LLM ops."""

import re
from collections.abc import Sequence
from typing import get_args

from lattice.compiler.lowering.context import Lowered, NodeContext
from lattice.compiler.lowering.examples import link_examples
from lattice.compiler.lowering.unlabelled import link_unlabelled
from lattice.compiler.typechecking import paths, types
from lattice.compiler.typechecking.operators import require
from lattice.compiler.typechecking.types import Type
from lattice.lir.errors import suggest
from lattice.lir.nodes import Cause, ModelClass
from lattice.lir.schema import Schema
from lattice.text.notation import is_locale

_CHARS_PER_WORD = 12
_LONGEST_WORD = 80
_CLASSES = get_args(ModelClass)
_CATCH_ALL = re.compile(
    r"others?|none( fits| of (these|them|the above))?|unknown|oos|ood|out of (scope|domain)"
    r"|off ?topic|unrelated|irrelevant|misc(ellaneous)?|(something|anything) else"
    r"|no match|fallback",
    re.IGNORECASE,
)


def lower_classify(context: NodeContext) -> Lowered:
    labels = _labels(context)
    label = types.STRING | {"enum": list(labels)} if labels else types.ANY
    several = types.list_of(label, most=len(labels)) | {"uniqueItems": True}
    return _common(context, several if context.fields.data("multiple") else label) | {
        "labels": [{"name": name, "description": about} for name, about in labels.items()],
        "otherwise": _otherwise(context, labels),
        **context.fields.plain("multiple"),
    }


def usual_otherwise(labels: dict[str, str]) -> str | None:
    """Return the label whose name says that no other fits, if there is just one."""
    usual = [name for name in labels if _CATCH_ALL.fullmatch(re.sub(r"[\W_]+", " ", name))]
    return usual[0] if len(usual) == 1 < len(labels) else None


def _otherwise(context: NodeContext, labels: dict[str, str]) -> str | None:
    if (named := context.fields.data("otherwise")) is None:
        return usual_otherwise(labels)
    if labels and named not in labels:
        message = f"`{named}` is not one of the labels"
        context.error("bad_label", message, context.at("otherwise"), suggest(named, labels))
    return str(named)


def _labels(context: NodeContext) -> dict[str, str]:
    labels: dict[str, str] = {}
    if (written := context.fields.given.get("labels")) is None:
        return labels
    entries = []
    for tree in [written] if isinstance(written.value, dict) else written.value:
        if isinstance(tree.value, dict):
            entries += [(name, about, about.head) for name, about in tree.value.items()]
        else:
            entries.append((tree.text if tree.is_scalar else "", None, tree.at))
    for name, about, at in entries:
        if not name.strip():
            context.error("bad_label", "a label must be text that is not blank", at)
        elif name in labels:
            context.error("bad_label", f"the label `{name}` is given twice", at, "remove one")
        elif about and not about.is_scalar:
            context.error("bad_label", f"the description of `{name}` must be text", at, "quote it")
        labels[name] = about.text if about and about.is_scalar and about.value is not None else ""
    return labels


def lower_extract(context: NodeContext) -> Lowered:
    fields, schema = context.fields, _answer_schema(context)
    shape = types.of_schema(schema)
    if schema and types.kinds(shape) not in ({"object"}, {"array"}):
        message = "LLM_EXTRACT needs the schema of an object or a list"
        fix = "wrap it: `{type: object, properties: {value: …}}`"
        context.error("bad_schema", message, context.at("schema"), fix)
        schema = shape = types.ANY
    elif schema and not shape.keys() & {"properties", "items", "additionalProperties"}:
        message = "this schema names no fields, so a model will make up its own"
        fix = "describe them, under `properties` or a list's `items`"
        context.site.findings.warning("open_schema", message, context.at("schema"), fix)
    if (locale := fields.data("locale")) and not is_locale(locale):
        fix = "write a language and a region, such as en-GB or de-DE"
        context.error("bad_value", f"`{locale}` is not a locale", context.at("locale"), fix)
    quote = sorted(set(_quoted(context, shape)))
    return (
        _common(context, schema, quote=quote) | fields.plain("locale", "split") | {"quote": quote}
    )


def _quoted(context: NodeContext, shape: Type) -> list[str]:
    quoted = []
    for path in context.fields.each("quote"):
        if found := paths.follow(path, shape, context.site.findings):
            for spelt, held in _leaves(*found):
                if not types.kinds(held) & {"string", "number"}:
                    kind = types.describe(types.kinds(held))
                    message = f"`{spelt}` is {kind}, which cannot be quoted"
                    fix = "quote only strings and numbers"
                    context.error("bad_path", message, path.at, fix)
                quoted.append(spelt)
    return quoted


def _leaves(path: str, held: Type) -> list[tuple[str, Type]]:
    """List the scalar paths under a path, since quoting a list or an object quotes all of it."""
    kinds = types.kinds(held) - {"null"}
    if kinds == {"array"}:
        return _leaves(f"{path}[*]", types.element(held))
    fields = types.only(held, "object").get("properties", {}) if kinds == {"object"} else {}
    inner = [leaf for name, each in fields.items() for leaf in _leaves(f"{path}.{name}", each)]
    return inner or [(path, held)]


def lower_choose(context: NodeContext) -> Lowered:
    options, name = context.value("from", "array"), context.fields.data("id", "id")
    fits = require(context.site, options.typed, "`from`", "object", inside=True)
    item = types.element(options.type) if fits else types.ANY
    declared = item.get("properties", {})
    identifier = types.field(item, name)
    if name not in declared and types.lists_its_fields(item):
        fix = f"set `id` to the field that tells them apart: {' or '.join(declared)}"
        context.error(
            "unknown_field",
            f"the items have no field `{name}`",
            context.at("id" if "id" in context.fields else "from"),
            fix,
        )
    elif not types.kinds(identifier) & {"string", "number"}:
        context.error(
            "type", f"the items' `{name}` must be a string or a number", context.at("from")
        )
    allow_none = context.fields.data("allow_none", False)
    # An example may offer other items than a run does, so only its id's type is held to.
    expected = types.union(
        [
            types.widened(types.not_null(identifier)) or types.union([types.STRING, types.NUMBER]),
            types.NULL,
        ]
    )
    return _common(context, types.or_null(item) if allow_none else item, expected) | {
        "options": options.expression,
        "options_schema": options.type,
        "id_field": name,
        "allow_none": allow_none,
    }


def lower_write(context: NodeContext) -> Lowered:
    fields = context.fields
    if not any(name in fields for name in ("max_words", "max_chars", "schema")):
        context.error(
            "missing_key", "LLM_WRITE needs `max_words` or `max_chars`", fix="add `max_words: 100`"
        )
    schema = _answer_schema(context) if "schema" in fields else types.STRING
    words = fields.data("max_words")
    by_words = words and words * _CHARS_PER_WORD + _LONGEST_WORD
    bounds = [
        each for each in (schema.get("maxLength"), fields.data("max_chars", by_words)) if each
    ]
    if bounds and schema.get("type") == "string":
        schema = schema | {"maxLength": min(bounds)}
    return _common(context, schema) | fields.plain("max_words", "max_chars")


def _answer_schema(context: NodeContext) -> Schema:
    schema = context.schema("schema")
    if "$defs" in schema:
        fix = "spell out as many levels as are needed"
        context.error(
            "bad_schema",
            "a model cannot fill in a schema that contains itself",
            context.at("schema"),
            fix,
        )
        return types.ANY
    if context.fields.data("schema") == {}:
        context.error(
            "bad_schema", "the schema is empty", context.at("schema"), "describe the answer"
        )
    return schema


def _common(
    context: NodeContext, result: Schema, expected: Schema | None = None, quote: Sequence[str] = ()
) -> Lowered:
    fields = context.fields
    given = context.value("input", default="$in")
    file = fields.data("unlabelled") if context.node.op == "LLM_CLASSIFY" else None
    instruction = context.value("instruction") if fields.data("instruction") is not None else None
    return context.effect_fields() | {
        "result": result,
        "input": given.expression,
        "input_schema": given.type,
        "instruction": instruction and instruction.expression,
        "escalate": _escalations(context),
        "examples": link_examples(context, given, expected or result, quote),
        "examples_file": fields.data("examples"),
        **(
            {"unlabelled": link_unlabelled(context, given), "unlabelled_file": file}
            if file is not None
            else {}
        ),
        **fields.plain(
            "model", "learned", "repairs", "max_input_tokens", "max_output_tokens", "min_confidence"
        ),
    }


def _escalations(context: NodeContext) -> list[Lowered]:
    first, rules = context.fields.data("model", _CLASSES[0]), []
    for rule in context.fields.forms.get("escalate", ()):
        causes = rule.data("after", get_args(Cause))
        if rule.data("to") == first:
            message = f"this node starts on {first}, so escalating to it does nothing"
            fix = f"the classes rise in this order: {', '.join(_CLASSES)}"
            context.site.findings.warning("idle_escalation", message, rule.given["to"].at, fix)
        if not causes and not rule.broken:
            context.error("bad_value", "`after` is empty", rule.at, "name a cause, or leave it out")
        rules.append(
            {"to": rule.data("to"), "after": [each for each in get_args(Cause) if each in causes]}
        )
    return rules
