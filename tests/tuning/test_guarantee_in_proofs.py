import pytest

from tests.tuning import desk

pytestmark = pytest.mark.model

FALLBACK = """\
  other: {op: PACK, value: billing, out: $vars.topic}
edges:
  - {from: topic, to: other, outcome: unsure, when: "($ctx.nodes.topic.confidence ?? 0) < 0.3"}
output:"""


def test_a_guarantee_can_make_a_node_unsure_above_its_min_confidence(project):
    desk.set_up(project, "min_confidence: 0.3")
    path = project.folder / "flow.yaml"
    path.write_text(path.read_text().replace("output:", FALLBACK))
    data = desk.write_rows(project, "data.jsonl", desk.plain_rows()[::9])
    assert project.lattice("check", "flow.yaml").status == 0

    said = project.lattice("tune", "flow.yaml", data, "--max-error", 0.2)

    assert "`$vars.topic` may be unset" in said.err
    assert not (project.folder / "flow.tuned.json").exists()
