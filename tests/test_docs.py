import re
from pathlib import Path

import pytest
from typer.main import get_command

from lattice.cli import app
from lattice.runtime.setup.config import Config

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]
MANUAL = "".join(page.read_text(encoding="utf-8") for page in PAGES)


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        assert not anchor or anchor in anchors(linked), f"{target}#{anchor}"


def test_the_way_in_lists_every_page():
    docs = ROOT / "docs"
    listed = re.findall(r"\]\(([^)#]+)", (docs / "README.md").read_text(encoding="utf-8"))
    pages = {*docs.glob("*.md"), *docs.glob("tutorials/*.md")} - {docs / "README.md"}
    assert pages - {docs / each for each in listed} == set()


def test_every_command_is_documented():
    page = (ROOT / "docs" / "commands.md").read_text(encoding="utf-8")
    assert [name for name in get_command(app).commands if not re.search(f"`{name}[ `]", page)] == []


def test_every_option_is_documented():
    commands = get_command(app).commands.values()
    options = {each.opts[0] for command in commands for each in command.params}
    assert {each for each in options if each.startswith("--") and each not in MANUAL} == set()


def test_every_setting_is_documented():
    schema = Config.model_json_schema()
    tables = [schema, *schema["$defs"].values()]
    settings = {name for table in tables for name in table.get("properties", ())}
    code = " ".join(re.findall(r"```.*?```|`[^`\n]*`", MANUAL, re.DOTALL))
    assert settings - set(re.findall(r"\w+", code)) == set()


def test_the_configuration_page_has_every_section_and_variable():
    page = (ROOT / "docs" / "configuration.md").read_text(encoding="utf-8")
    assert [name for name in Config.model_fields if f"[{name}]" not in page] == []
    code = "".join(each.read_text(encoding="utf-8") for each in (ROOT / "src").rglob("*.py"))
    variables = re.findall(r'environ(?:\.get\(|\.pop\(|\[)"(?!OTEL_)(\w+)"', code)
    assert "LATTICE_HOME" in variables
    assert [name for name in variables if f"`{name}`" not in page] == []


def test_the_readme_workflow_is_safe_only_with_its_guard(project):
    text = re.search(r"```yaml\n(.*?)```", PAGES[0].read_text(encoding="utf-8"), re.DOTALL)[1]
    project.write("shop.py", "def refund(order_id: str, amount: float) -> str: ...")
    project.write("lattice.toml", '[tools]\nrefund = "shop:refund"')
    assert project.lattice("check", project.write("flow.yaml", text)).status == 0
    project.write("flow.yaml", text.replace(", when: $vars.approval.approved", ""))
    assert '"approved": false' in project.lattice("check", "flow.yaml").out
