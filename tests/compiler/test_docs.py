"""The manual's examples compile and are proved safe, and it names all that the language has."""

import re
from pathlib import Path

import pytest

from lattice.compiler.parsing import grammar
from lattice.compiler.typechecking import operators
from lattice.verify import verify
from tests.compiler.support import CATALOGUE, outcome_of, program_of

DOCS = Path(__file__).parents[2] / "docs"


def page(name):
    return (DOCS / name).read_text(encoding="utf-8")


def blocks(name, language):
    return re.findall(rf"```{language}\n(.*?)```", page(name), re.DOTALL)


@pytest.mark.parametrize("text", blocks("language.md", "yaml"), ids=lambda text: text.split()[3])
def test_workflows(tmp_path, text):
    (tmp_path / "flow.yaml").write_text(text)
    report = verify(program_of(tmp_path / "flow.yaml"), CATALOGUE)
    assert report.is_safe, str(report)


def test_the_builder():
    names = {"__name__": "example"}
    exec("\n".join(blocks("builder.md", "python")), names)
    assert verify(program_of(names["wf"]), CATALOGUE).is_safe
    given = {"lines": [{"sku": "a", "quantity": 3, "price": 0.1}]}
    expected = {"lines": [{"sku": "a", "gross": 0.36}], "total": 0.36}
    assert outcome_of(program_of(names["orders"]), given).value == expected


def keys_of(form):
    for name, key in form.items():
        yield name
        yield from keys_of(key.form or {})


def test_every_key_and_function_is_documented():
    keys = {name for form in (grammar.WORKFLOW, *grammar.OPS.values()) for name in keys_of(form)}
    assert {key for key in keys if f"`{key}" not in page("language.md")} == set()
    functions = {name for name in operators.ARITY if name.isalpha()} - {"neg"}
    assert {name for name in functions if f"`{name}" not in page("expressions.md")} == set()
