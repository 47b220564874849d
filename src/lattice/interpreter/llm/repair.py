"""Repair: say what is broken, ask for those fields alone, and keep the rest frozen."""

from collections.abc import Iterator, Sequence

from lattice.interpreter.llm.question import PacketLine, RepairPacket
from lattice.lir.expressions import Expression, terms
from lattice.lir.schema import Schema, Violation, without_null
from lattice.lir.values import Json, Path, canonical, path_text, preview

_FIELD_CHARS = 80
_VALUE_CHARS = 100
_RULE_CHARS = 300
_PUNCTUATION_BYTES = 8
_MISSING = object()


def fields_read(check: Expression) -> list[Path]:
    """List the paths of `$out` that a check reads. A list is read whole."""
    return list(dict.fromkeys(_reads(check.term))) or [()]


def _reads(term: terms.Term) -> Iterator[Path]:
    inside: set[int] = set()
    for each in terms.walk(term):  # Outermost first, so `$out.a.b` is met before `$out.a`.
        names: list[str] = []
        while id(each) not in inside and isinstance(each, terms.Member):
            inside.add(id(each))
            names.insert(0, each.name)
            each = each.of
        if isinstance(each, terms.Local) and each.name == terms.CANDIDATE:
            if names or id(each) not in inside:
                yield tuple(names)
            inside.add(id(each))


def packet_for(problems: Sequence[Violation], draft: Json, limit: int) -> RepairPacket:
    """Describe as many problems as fit in `limit` bytes, and at least one."""
    complaints: list[PacketLine] = []
    for problem in problems:
        value = value_at(draft, problem.path)
        shown = "" if value is _MISSING or value is None else preview(value, _VALUE_CHARS)
        complaint = PacketLine(
            path_text(problem.path)[:_FIELD_CHARS],
            "" if shown[:40] in problem.message else shown,
            problem.message[:_RULE_CHARS],
        )
        limit -= _bytes(complaint)
        if complaints and limit < 0:
            break
        complaints.append(complaint)
    paths = [problem.path for problem in problems]
    is_partial = all(path and isinstance(path[0], str) for path in paths)
    fields = dict.fromkeys(str(path[0]) for path in paths) if is_partial else {}
    return RepairPacket(tuple(fields), tuple(complaints))


def size_of(packet: RepairPacket) -> int:
    return sum(map(_bytes, packet.complaints))


def _bytes(complaint: PacketLine) -> int:
    return len("".join(complaint).encode()) + _PUNCTUATION_BYTES


def value_at(value: Json, path: Path) -> Json:
    for step in path:
        try:
            value = value[step]
        except (LookupError, TypeError):
            return _MISSING
    return value


def narrowed(schema: Schema, paths: Sequence[Path]) -> Schema:
    """Return an object's schema with only the fields on these paths. A list stays whole."""
    fields = schema.get("properties", {}) if isinstance(schema, dict) else {}
    if not all(path and path[0] in fields for path in paths):
        return schema
    kept = {
        name: narrowed(each, under)
        for name, each in fields.items()
        if (under := _under(paths, name))
    }
    required = [name for name in schema.get("required", ()) if name in kept]
    shape = {"properties": kept, "required": required, "additionalProperties": False}
    return {"type": schema.get("type", "object")} | shape


def patched(old: Json, new: Json, paths: Sequence[Path], schema: Schema) -> Json:
    """Return `old`, with the values of `new` on these paths and nowhere else."""
    if () in paths:
        return new
    schema = without_null(schema)
    if isinstance(old, dict) and isinstance(new, dict):
        result = dict(old)
        for name in dict.fromkeys(path[0] for path in paths):
            under, inner = _under(paths, name), schema.get("properties", {}).get(name, {})
            if name in new:
                result[name] = patched(old.get(name), new[name], under, inner)
            elif () in under and name not in schema.get("required", ()):
                result.pop(name, None)  # Leaving a field out says that it is absent.
        return result
    if isinstance(old, list) and isinstance(new, list):
        return list(_patched_items(old, new, paths, schema.get("items", {})))
    return old if isinstance(old, dict | list) and new is not None else new


def _patched_items(
    old: list[Json], new: list[Json], paths: Sequence[Path], schema: Schema
) -> Iterator[Json]:
    """Merge a repaired list into the old one. It may come in any order, whole or in part."""
    broken = {path[0] for path in paths}
    valid = {canonical(item) for index, item in enumerate(old) if index not in broken}
    fresh = {index: item for index, item in enumerate(new) if canonical(item) not in valid}
    for index, item in enumerate(old):
        if index not in broken:
            yield item
            continue
        under = _under(paths, index)
        # The same item is known by its frozen fields.
        places = (each for each in (index, *fresh) if each in fresh)
        same = next((n for n in places if patched(item, new[n], under, schema) == new[n]), None)
        if same is not None:
            yield fresh.pop(same)
        elif len(new) == len(old):
            yield patched(item, new[index], under, schema)
        elif fresh:
            yield item  # There is no telling what became of it, so it stays broken.


def _under(paths: Sequence[Path], step: str | int) -> list[Path]:
    return [path[1:] for path in paths if path[0] == step]
