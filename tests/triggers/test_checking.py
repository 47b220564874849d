"""`lattice check` on triggers."""

import pytest

from tests.triggers.office import furnish

ECHO = 'workflow = "echo.yaml"'


@pytest.mark.parametrize(
    ("settings", "status", "words"),
    [
        (ECHO, 2, "give exactly one of `folder`"),
        (f'{ECHO}, folder = "a", cron = "@daily"', 2, "give exactly one of"),
        (f'{ECHO}, foldr = "a"', 2, "did you mean `folder`?"),
        (f'{ECHO}, folder = "a", timezone = "UTC"', 2, "`timezone` does not go with `folder`"),
        (f'{ECHO}, webhook = "whsec_pasted"', 2, "the name of the environment variable"),
        (f'{ECHO}, webhook = "S" }}\nb = {{ {ECHO}, webhook = "S"', 2, "share a secret"),
        (f'{ECHO}, folder = "."', 1, "holds the project itself"),
        ('workflow = "ecko.yaml", folder = "a"', 1, "ecko.yaml"),
        (f'{ECHO}, cron = "0 25 * * *"', 1, "is not a schedule: bad hour"),
        (f'{ECHO}, cron = "@daily", timezone = "Europe/Berln"', 1, "mean `Europe/Berlin`?"),
        (f'{ECHO}, cron = "@daily"', 1, "give it in the trigger"),
        (f'{ECHO}, cron = "@daily", input = {{ text = "hello" }}', 0, "safe to run"),
        (f'{ECHO}, folder = "a", map = "text=Body"', 0, "warning: triggers.a: a: there is no such"),
        (f'{ECHO}, folder = "a", map = "txt=Body"', 1, "did you mean `text`?"),
        (f'{ECHO}, folder = "a", locale = "german"', 1, "`german` is not a locale"),
        (f'{ECHO}, folder = "a", encoding = "latin-99"', 1, "`latin-99` is not a text encoding"),
        (f'{ECHO}, folder = "a", encoding = "utf-16", sheet = "May"', 0, "safe to run"),
        (f'{ECHO}, webhook = "WEAK"', 0, "the secret in $WEAK is too short"),
    ],
)
def test_check_names_what_is_wrong(project, monkeypatch, settings, status, words):
    monkeypatch.setenv("WEAK", "letmein")
    said = furnish(project, f"a = {{ {settings} }}").lattice("check")
    assert (said.status, words in said.out + said.err) == (status, True), said
    assert "pasted" not in said.out + said.err
    assert not (project.folder / ".lattice").exists()


def test_checking_a_workflow_checks_only_its_own_triggers(project):
    furnish(project, f'a = {{ {ECHO}, cron = "often" }}')
    assert project.lattice("check", "post.yaml").status == 0
    said = project.lattice("check", "echo.yaml", "--json")
    assert (said.status, said.lines[-1]["trigger"]) == (1, "a")
