"""Repair: say what is broken, ask for those fields alone, and keep the rest frozen."""

from collections.abc import Iterator, Sequence

from lattice.interpreter.llm.question import Complaint, Packet
from lattice.lir.expressions import Expression, terms
from lattice.lir.schema import Schema, Violation
from lattice.lir.values import Json, Path, compact, path_text, preview

_FIELD_CHARS = 80
_VALUE_CHARS = 100
_RULE_CHARS = 300
_PUNCTUATION_BYTES = 8
_MISSING = object()


def fields_read(check: Expression) -> list[Path]:
    """The paths of `$out` that a check reads. A list is read whole."""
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


def packet_for(problems: Sequence[Violation], draft: Json, limit: int) -> Packet:
    """As many complaints as fit in `limit` bytes, and at least one."""
    complaints: list[Complaint] = []
    for problem in problems:
        value = value_at(draft, problem.path)
        shown = "" if value is _MISSING or value is None else preview(value, _VALUE_CHARS)
        complaint = Complaint(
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
    return Packet(tuple(fields), tuple(complaints))


def size_of(packet: Packet) -> int:
    return sum(map(_bytes, packet.complaints))


def _bytes(complaint: Complaint) -> int:
    return len("".join(complaint).encode()) + _PUNCTUATION_BYTES


def value_at(value: Json, path: Path) -> Json:
    for step in path:
        try:
            value = value[step]
        except (LookupError, TypeError):
            return _MISSING
    return value


def narrowed(schema: Schema, paths: Sequence[Path]) -> Schema:
    """An object's schema with only the fields on these paths. A list is asked for whole."""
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


def patched(old: Json, new: Json, paths: Sequence[Path]) -> Json:
    """`old`, with what `new` says on these paths and nowhere else."""
    if () in paths:
        return new
    if isinstance(old, dict) and isinstance(new, dict):
        result = dict(old)
        for name in dict.fromkeys(path[0] for path in paths):
            under = _under(paths, name)
            if name in new:
                result[name] = patched(old.get(name), new[name], under)
            elif () in under:
                result.pop(name, None)
        return result
    if isinstance(old, list) and isinstance(new, list):
        return _patched_list(old, new, paths)
    return old if isinstance(old, dict | list) else new


def _patched_list(old: list[Json], new: list[Json], paths: Sequence[Path]) -> list[Json]:
    """The model may give the whole list again, in any order, or only the items to mend."""
    broken = sorted({path[0] for path in paths if isinstance(path[0], int)})
    valid = {compact(item) for index, item in enumerate(old) if index not in broken}
    fresh = [item for item in new if compact(item) not in valid]
    in_place = len(new) == len(old) and (
        len(fresh) != len(broken) or fresh == [new[index] for index in broken]
    )
    if in_place:
        fresh = [new[index] for index in broken]
    elif len(fresh) != len(broken):
        # Items were dropped or added, so there is no telling which mends which.
        kept = [item for index, item in enumerate(old) if index not in broken]
        return new if len(new) >= len(kept) + bool(fresh) else kept + fresh
    result = list(old)
    for index, item in zip(broken, fresh, strict=True):
        result[index] = patched(old[index], item, _under(paths, index))
    return result


def _under(paths: Sequence[Path], step: str | int) -> list[Path]:
    return [path[1:] for path in paths if path[0] == step]
