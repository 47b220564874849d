"""An output as a person writes it down, turned into the value of each field."""

from collections.abc import Iterator
from contextlib import suppress

from lattice.lir.errors import FileError, suggest
from lattice.lir.nodes import Choose
from lattice.lir.program import Program
from lattice.lir.schema import Validator, summarise, types_of
from lattice.lir.values import Json, preview
from lattice.tables import CellError, Style, convert_json, match_key, read_json
from lattice.tuning.fields import Field, Values, leaves_of, name_of
from lattice.tuning.targets import targets_of


def unpacked(cell: Json) -> Json:
    """Parse a cell that holds a record as JSON. Return any other as it is."""
    if isinstance(cell, str) and cell.lstrip().startswith("{"):
        with suppress(FileError):
            return read_json(cell, "")
    return cell


class OutputReader:
    """Reads the outputs that people write down, and checks them against the workflow's."""

    def __init__(self, program: Program, style: Style) -> None:
        self.leaves = leaves_of(program.graph.output_schema)
        self._program = program
        self._style = style
        self._validators = {each: Validator(leaf.schema) for each, leaf in self.leaves.items()}
        self.ids = dict(self._chosen_items())

    def spread(self, expected: Json) -> Values:
        """Split an expected output into fields.

        Where the output has one field, `expected` may be its bare value, or use any name.
        """
        at: Field = ()
        while len(inside := self._names_in(at)) == 1 and at not in self.ids:
            if isinstance(expected, dict) and inside[0] in expected:
                break
            at = (*at, inside[0])
        is_plain = at in self.leaves and "object" not in types_of(self.leaves[at].schema)
        if is_plain and isinstance(expected, dict) and len(expected) == 1:
            (expected,) = expected.values()
        return dict(self.fields_of(expected, at))

    def fields_of(self, value: Json, at: Field) -> Iterator[tuple[Field, Json]]:
        if at in self.leaves:
            yield at, value
        elif isinstance(value, dict):
            known = {match_key(name): name for name in self._names_in(at)}
            for written, each in value.items():
                name = written if written in known.values() else known.get(match_key(written))
                if name is not None:
                    yield from self.fields_of(each, (*at, name))
                elif at not in self.ids:  # A chosen item may hold more than its schema names.
                    problem = f"the output has no field `{name_of((*at, written))}`"
                    raise FileError(problem, fix=suggest(written, known.values()))
        elif at in self.ids:
            yield self.ids[at], value
        elif value is None:
            yield from ((each, None) for each in self.leaves if each[: len(at)] == at)
        else:
            example = f'{{"{self._names_in(at)[0]}": {preview(value, 40)}}}'
            problem = f"`{name_of(at)}` has several fields, so {preview(value, 40)} could be any"
            raise FileError(problem, fix=f"say which, as in {example}")

    def _names_in(self, record: Field) -> list[str]:
        inside = (each[len(record) :] for each in self.leaves if each[: len(record)] == record)
        return list(dict.fromkeys(each[0] for each in inside if each))

    def checked(self, at: Field, value: Json) -> Json:
        try:
            value = convert_json(value, self.leaves[at].schema, self._style)
        except CellError as error:
            error.where = f"expected `{name_of(at)}`"
            raise
        violations = [] if value is None else self._validators[at].violations(value)
        # A record inside a list may say with null that a field is absent, so its types are let be.
        if violations := [each for each in violations if len(each.path) < 2]:
            problem = f"the workflow can never give this `{name_of(at)}`: {summarise(violations)}"
            raise FileError(problem)
        return value

    def _chosen_items(self) -> Iterator[tuple[Field, Field]]:
        """Find each record that is an LLM_CHOOSE's item, and its id, which may stand for it."""
        for target in targets_of(self._program):
            for each, place in target.places.items():
                if isinstance(target.node, Choose) and place == (target.node.id_field,) and each:
                    inside = ((*each[:-1], name) for name in self._names_in(each[:-1]))
                    if all(target.places.get(at) == at[-1:] for at in inside if at in self.leaves):
                        yield each[:-1], each
