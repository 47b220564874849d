import type { Schema } from "../forms";
import { type Json, valueAt } from "../json";
import { Fields, MoreFields, useBench } from "./fields/Fields";
import { referencesAt, withFields } from "./references";
import { allNodes } from "./workflow";

const FIRST = ["name", "description", "input", "output", "policies", "budget"];
const ELSEWHERE = ["$schema", "lattice", "nodes", "edges"];
const IN_POLICIES = [
  { text: "approved()", about: "a person approved this call", schema: {} },
  { text: "generated()", about: "a model made this value", schema: {} },
  { text: 'called("")', about: "this tool was called first", schema: {} },
];

export function WorkflowForm() {
  const bench = useBench();
  const { data, outline, catalogue } = bench;
  const schema = catalogue.workflow_schema as Schema;
  const seen = referencesAt(bench, "", "");
  const form = {
    at: [],
    schema,
    names: { tool: catalogue.tools.map(({ name }) => name), at: [...allNodes(outline)] },
    references([key, index = 0]: readonly (string | number)[]) {
      if (key === "key") return seen.filter(({ text }) => text.startsWith("$in"));
      if (key !== "policies") return seen;
      const name = valueAt(data, [key, index, "tool"]);
      const tool = catalogue.tools.find((each) => each.name === name);
      const args = tool
        ? withFields(bench, "$args", "the call's arguments", tool.arguments as Json)
        : [];
      return [...IN_POLICIES, ...args, ...seen];
    },
  };
  const rest = Object.keys(schema.properties ?? {}).filter(
    (key) => ![...FIRST, ...ELSEWHERE].includes(key),
  );
  return (
    <>
      <header>
        <div className="grow">
          <h2>Workflow</h2>
          <p className="muted small">Select a block or an edge to edit that.</p>
        </div>
      </header>
      <Fields {...form} keys={FIRST} />
      <MoreFields {...form} keys={rest} />
    </>
  );
}
