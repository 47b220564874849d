"""Servers write their schemas in older dialects, which must mean here what they mean there."""

import pytest

from lattice.compiler.parsing.schemas import standalone
from lattice.lir.schema import Validator
from lattice.tools.mcp.dialects import portable

NAMED = {"components": {"schemas": {"Day": {"type": "integer", "maximum": 7}}}}


@pytest.mark.parametrize(
    ("field", "valid", "invalid"),
    [
        ({"type": "integer", "minimum": 0, "exclusiveMinimum": True}, 1, 0),
        ({"maximum": 5, "exclusiveMaximum": False}, 5, 6),
        ({"type": "string", "enum": ["a"], "nullable": True}, None, "b"),
        ({"$ref": "#/components/schemas/Day", "x-nullable": True}, None, 8),
        ({"properties": {"id": {"type": "string", "required": True}}}, {"id": "a"}, {}),
        ({"dependencies": {"iban": ["bic"]}}, {"iban": 1, "bic": 2}, {"iban": 1}),
        ({"items": [{"type": "string"}], "additionalItems": False}, ["a"], ["a", "b"]),
        ({"type": "string", "pattern": "^(?!x)"}, "a", 1),
        ({"type": "any", "maxLength": 1, "minimum": None}, "a", "ab"),
    ],
)
def test_an_older_dialect_keeps_its_meaning(field, valid, invalid):
    validator = Validator(standalone(portable({"properties": {"x": field}} | NAMED)))
    assert not validator.violations({"x": valid})
    assert validator.violations({"x": invalid})
