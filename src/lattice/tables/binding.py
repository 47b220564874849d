"""Binds a file's columns to a schema's fields, and builds each row's value."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches

from lattice.lir.advice import Advice, Command, Option
from lattice.lir.errors import FileError, suggest
from lattice.lir.values import Json, preview
from lattice.tables.cells import CellError, Converter, Style
from lattice.tables.grid import is_blank
from lattice.tables.names import distinct, field_name, match_key

WHOLE_INPUT = "input"
"""The field that stands for an input which is not an object."""


def field_paths(converter: Converter, prefix: str = "") -> Iterator[str]:
    """Yield each field's path, with those of nested objects as `customer.name`."""
    for name, child in converter.fields.items():
        yield prefix + name
        yield from field_paths(child, f"{prefix}{name}.")


@dataclass(slots=True)
class Binding:
    """A value's source: one column, or a binding for each of its fields."""

    converter: Converter
    required: bool
    column: str | None = None
    fields: dict[str, "Binding"] = field(default_factory=dict)

    def leaves(self) -> Iterator[tuple[str, Converter]]:
        if self.column is not None:
            yield self.column, self.converter
        for child in self.fields.values():
            yield from child.leaves()

    def read(self, cells: Mapping[str, Json], styles: Mapping[str, Style], typed: bool) -> Json:
        if self.column is None:
            return self._read_fields(cells, styles, typed)
        convert = self.converter.from_json if typed else self.converter.from_cell
        cell = cells.get(self.column)
        try:
            value = convert(cell, styles.get(self.column, styles[""]))
        except CellError as error:
            error.where = f"column `{self.column}`"
            raise
        if value is None and self.required and "null" not in self.converter.types:
            if self.converter.types == {"array"} and not typed:
                return []
            holds = "is empty" if is_blank(cell) else f"holds {preview(cell)}"
            raise CellError(f"column `{self.column}` {holds}, but a value is required")
        return value

    def _read_fields(
        self, cells: Mapping[str, Json], styles: Mapping[str, Style], typed: bool
    ) -> Json:
        optional = not self.required or self.converter.types == {"object", "null"}
        if optional and all(is_blank(cells.get(column)) for column, _ in self.leaves()):
            return None
        values = {}
        for name, child in self.fields.items():
            value = child.read(cells, styles, typed)
            if value is not None or child.required or (typed and "null" in child.converter.types):
                values[name] = value
        return values


class Binder:
    """Binds one set of headers. A required field with no column is noted in `missing`."""

    def __init__(self, headers: Sequence[str], mapping: Mapping[str, str], where: str) -> None:
        self.missing: list[str] = []
        self._unfed: list[str] = []
        self._columns = distinct(headers)
        self._mapping = mapping
        self._where = where
        self._used: set[str] = set()
        self._alike: dict[str, list[tuple[str, str]]] = {}
        for header, column in zip(headers, self._columns, strict=True):
            self._alike.setdefault(match_key(header), []).append((header, column))

    def bind(self, converter: Converter, *, keep_rest: bool, rename: bool) -> Binding:
        """Bind a schema's fields. With `keep_rest`, unmatched columns become fields too."""
        if "object" not in converter.types:
            only = self._columns[0] if len(self._columns) == 1 else None
            column = self._column_for(WHOLE_INPUT) or only
            self.missing += [] if column else [WHOLE_INPUT]
            return Binding(converter, True, column)
        fields = self._bind_fields(converter, "", self.missing)
        if keep_rest:
            self._bind_rest(converter, fields, rename)
        return Binding(converter, True, fields=fields)

    def refuse_missing(self) -> None:
        for name, column in self._mapping.items():
            if column and self._column_for(name) is None:
                raise FileError(
                    Advice(Option("map"), f" names the column `{column}`, which is not there"),
                    where=self._where,
                    fix=suggest(column, self._columns),
                )
        if not self.missing:
            return
        options = (_map(name, _nearest(name, self._spare()) or "COLUMN") for name in self.missing)
        fields = "field" if len(self.missing) == 1 else "fields"
        raise FileError(
            f"no column for the required {fields} {_listed(self.missing)}; "
            f"the columns are {_listed(self._columns)}",
            where=self._where,
            fix=Advice("rename or add a column, or say which to use, as in", *options),
            details={"unbound_fields": list(self.missing)},
        )

    def near_misses(self) -> list[str]:
        """Return a warning for each optional field that has no column, if one looks
        meant for it.
        """
        return [
            Advice(
                f"{self._where}: no column for the optional field `{name}`; to use `{near}`, ",
                Command(f"add{_map(name, near)}", "map it to that field"),
            )
            for name in self._unfed
            if (near := _nearest(name, self._spare()))
        ]

    def _spare(self) -> list[str]:
        return [column for column in self._columns if column not in self._used]

    def _bind_fields(
        self, converter: Converter, prefix: str, missing: list[str]
    ) -> dict[str, Binding]:
        bound = {}
        for name, child in converter.fields.items():
            required = name in converter.schema.get("required", ())
            if (column := self._column_for(prefix + name)) is not None:
                self._used.add(column)
                bound[name] = Binding(child, required, column)
                continue
            inside: list[str] = []
            if fields := self._bind_fields(child, f"{prefix}{name}.", inside):
                bound[name] = Binding(child, required, fields=fields)
                missing += inside
            elif required:
                missing.append(prefix + name)
            elif prefix + name not in self._mapping:
                self._unfed.append(prefix + name)
        return bound

    def _bind_rest(self, converter: Converter, fields: dict[str, Binding], rename: bool) -> None:
        other = Converter(converter.schema.get("additionalProperties") or True)
        for name in self._mapping:
            column = self._column_for(name)
            if column is not None and name.partition(".")[0] not in converter.fields:
                self._used.add(column)
                fields[name] = Binding(other, "null" in other.types, column)
        left_out = {match_key(name) for name, column in self._mapping.items() if not column}
        rest = [column for column in self._spare() if match_key(column) not in left_out]
        names = distinct([*fields, *(map(field_name, rest) if rename else rest)], "{}_{}")
        for name, column in zip(names[len(fields) :], rest, strict=True):
            fields[name] = Binding(other, "null" in other.types, column)

    def _column_for(self, path: str) -> str | None:
        if not (name := self._mapping.get(path, path)):  # `FIELD=` gives a field no column.
            return None
        if path in self._mapping and name in self._columns:
            return name
        alike = self._alike.get(match_key(name), [])
        best = [column for header, column in alike if header == name] or [c for _, c in alike]
        if len(best) > 1:
            raise FileError(
                f"the field `{path}` matches more than one column: {_listed(best)}",
                where=self._where,
                fix=Advice("rename the duplicate, or choose one, as in", _map(path, best[-1])),
                details={"unbound_fields": [path]},
            )
        return best[0] if best else None


def _map(field: str, column: str) -> Advice:
    return Advice(" ", Option("map"), f' "{field}={column}"')


def _nearest(name: str, columns: list[str]) -> str | None:
    by_key, key = {match_key(column): column for column in columns}, match_key(name)
    near = [each for each in by_key if key in each] or get_close_matches(key, by_key, n=1)
    return by_key[near[0]] if near else None


def _listed(names: Sequence[str], limit: int = 20) -> str:
    shown = ", ".join(f"`{name[:60]}`" for name in names[:limit]) or "none"
    return shown + (f" and {len(names) - limit} more" if len(names) > limit else "")
