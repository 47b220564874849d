/** What a new block, edge or file holds at first. */

import { lookOf } from "../graph/ops";
import { idOf, pathIn, scopeOf } from "../graph/paths";
import { asObject, type JsonObject, valueAt } from "../json";
import { casesOf, type Project, type Reference, referencesAt } from "./references";
import { type Edit, graphAddress, listed, nodeAt } from "./workflow";

/** A block goes in a graph, and may wait for one of that graph's nodes. */
export type Spot = { scope: string; after?: string };

export function adding(project: Project, op: string, { scope, after }: Spot) {
  const graph = asObject(valueAt(project.data, graphAddress(scope)));
  const nodes = asObject(graph.nodes);
  const taken = JSON.stringify(project.data);
  const stem = lookOf(op).title.toLowerCase();
  let id = stem;
  const out = () => `$${scope ? "tmp" : "vars"}.${id}`;
  for (let n = 2; Object.hasOwn(nodes, id) || taken.includes(`"out":"${out()}"`); n++)
    id = `${stem}_${n}`;
  const path = pathIn(scope, id);
  const hasResult = op !== "SWITCH" && op !== "FAIL";
  const value = { op, ...starter(project, op, { scope, after }), ...(hasResult && { out: out() }) };
  const edits: Edit[] = [{ do: "add_node", node: path, value }];
  if (after) edits.push(connecting(project, pathIn(scope, after), path));
  return { path, edits };
}

export const connecting = (project: Project, source: string, target: string): Edit => ({
  do: "connect",
  source,
  target,
  value: usualCondition(project, source),
});

function usualCondition(project: Project, source: string): JsonObject {
  const { op, out, schema, corrects } = nodeAt(project.data, source);
  // A refusal also ends `ok`, so a plain edge from an approval would be taken on a "no".
  if (op === "HUMAN" && typeof out === "string" && !schema && !corrects) {
    return { when: `${out}.approved` };
  }
  if (op !== "SWITCH") return {};
  const edges = listed(valueAt(project.data, [...graphAddress(scopeOf(source)), "edges"]));
  const own = edges.map(asObject).filter((edge) => edge.from === idOf(source));
  const used = own.flatMap((edge) => listed(edge.case).map(String));
  const label = casesOf(project, source).find((each) => !used.includes(String(each)));
  return label === undefined ? { default: true } : { case: label };
}

export const spotAfter = (path: string): Spot => ({ scope: scopeOf(path), after: idOf(path) });

/** What a graph works on: the item of the nearest MAP around it, or else the workflow's input. */
function subjectOf(project: Project, scope: string): string {
  if (!scope) return "$in";
  const { op, as } = nodeAt(project.data, scope);
  return op === "MAP" ? `$tmp.${as ?? "item"}` : subjectOf(project, scopeOf(scope));
}

const PROSE = /[._](text|body|message|content|description|document)$/i;

/** The field that holds a value's free text. Where no one field does, it is the whole value. */
function textOf(seen: Reference[], subject: string): string {
  const texts = seen.filter(
    ({ text, schema }) =>
      text.startsWith(`${subject}.`) &&
      schema.type === "string" &&
      !(schema.enum || schema.format || schema.pattern),
  );
  const named = texts.find(({ text }) => PROSE.test(text));
  return (named ?? (texts.length === 1 ? texts[0] : undefined))?.text ?? subject;
}

function starter(project: Project, op: string, { scope, after }: Spot): JsonObject {
  const seen = referencesAt(project, scope, after ?? " ", true).filter(
    ({ text }) => !text.startsWith("$ctx"),
  );
  const first = (type: string) => seen.find(({ schema }) => schema.type === type)?.text;
  const nearest = seen[0]?.text ?? "$in";
  const input = textOf(seen, subjectOf(project, scope));
  const [agent, otherAgent] = project.catalogue.agents;
  const body = { nodes: {}, output: null };
  const field = { type: "string", maxLength: 100 };
  const starters: Record<string, JsonObject> = {
    LLM_CLASSIFY: { input, labels: ["first", "second"] },
    LLM_EXTRACT: {
      input,
      schema: { type: "object", required: ["name"], properties: { name: field } },
    },
    LLM_CHOOSE: { input, from: first("array") ?? null },
    LLM_WRITE: { input, instruction: "Summarise this.", max_words: 60 },
    HUMAN: { ask: "Go ahead?" },
    WAIT: { for: "1d" },
    AGENT: { task: input, ...(agent && !otherAgent && { agent: agent.name }) },
    CALL: { input: "$in" },
    SWITCH: { value: nearest },
    MAP: { over: first("array") ?? null, max_items: 100, body },
    LOOP: { until: true, max_rounds: 3, body },
    FAIL: { message: "This input cannot be handled." },
    PACK: { value: nearest },
    MERGE: { join: "any", values: [nearest], strategy: "first" },
  };
  return starters[op] ?? {};
}

export function newFile(path: string): string {
  const name = idOf(path).replace(/\.\w+$/, "");
  const input = {
    type: "object",
    required: ["text"],
    properties: { text: { type: "string", maxLength: 2000 } },
  };
  if (path.toLowerCase().endsWith(".json")) {
    return `${JSON.stringify({ lattice: 1, name, input, nodes: {}, output: {} }, null, 2)}\n`;
  }
  return `lattice: 1
name: ${/^[a-z][\w-]*$/i.test(name) && !/^(null|true|false)$/i.test(name) ? name : JSON.stringify(name)}
input:
  type: object
  required: [text]
  properties:
    text: {type: string, maxLength: 2000}
nodes: {}
output: {}
`;
}
