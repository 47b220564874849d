/** What an expression can read from where it stands. Taken from the text, so it helps while that has errors. */

import type { Outline } from "../graph";
import { idOf, pathIn, scopeOf } from "../graph/paths";
import { asObject, isObject, type JsonObject, own, type Value } from "../json";
import { ancestors, type Catalogue, listed, nodeAt, outlineOf } from "./workflow";

export type Reference = { text: string; about: string; schema: JsonObject };
export type Project = { data: JsonObject; outline: Outline; catalogue: Catalogue };

const DEEPEST = 3;
const APPROVAL = { properties: { approved: { type: "boolean" }, comment: { type: "string" } } };

/** For a node's own keys; with `isEnded`, for its edges. An id of "" is its graph's `output`. */
export function referencesAt(
  project: Project,
  scope: string,
  id: string,
  isEnded = false,
): Reference[] {
  const { data } = project;
  const graph = outlineOf(project.outline, scope);
  const seen = id
    ? [...(isEnded ? [id] : []), ...ancestors(graph, id)]
    : (graph?.nodes ?? []).map((node) => node.id);
  const outer = scope
    ? inBody(project, scope)
    : withFields(project, "$in", "the input", data.input);
  const found = seen.flatMap((each) => {
    const path = pathIn(scope, each);
    const { out } = nodeAt(data, path);
    return typeof out === "string"
      ? withFields(project, out, `from ${each}`, resultOf(project, path))
      : [];
  });
  const facts = seen.flatMap((each) => {
    const isModel = String(nodeAt(data, pathIn(scope, each)).op).startsWith("LLM_");
    return ["outcome", "error", "code", ...(isModel ? ["confidence"] : [])].map((fact) => ({
      text: `$ctx.nodes${member(each)}.${fact}`,
      about: "",
      schema: {},
    }));
  });
  return [...new Map([...found, ...outer, ...facts].map((each) => [each.text, each])).values()];
}

function inBody(project: Project, owner: string): Reference[] {
  const node = nodeAt(project.data, owner);
  const outer = referencesAt(project, scopeOf(owner), idOf(owner));
  const isMap = node.op === "MAP";
  const given = outer.find(({ text }) => text === (isMap ? node.over : node.start))?.schema;
  const name = `$tmp.${node.as ?? (isMap ? "item" : "previous")}`;
  return [
    ...withFields(
      project,
      name,
      isMap ? "the item" : "the round before",
      isMap ? given?.items : given,
    ),
    ...outer,
    { text: "$ctx.index", about: "counts from 0", schema: {} },
  ];
}

export function resultOf(project: Project, path: string): Value {
  const node = nodeAt(project.data, path);
  switch (node.op) {
    case "TOOL_CALL":
      return project.catalogue.tools.find(({ name }) => name === node.tool)?.result as Value;
    case "AGENT":
      return project.catalogue.agents.find(({ name }) => name === node.agent)?.result as Value;
    case "HUMAN": {
      const corrected = node.corrects && pathIn(scopeOf(path), String(node.corrects));
      const isPlain = corrected && !nodeAt(project.data, corrected).corrects;
      return node.schema ?? (isPlain ? resultOf(project, corrected) : APPROVAL);
    }
    case "LLM_CLASSIFY": {
      const labels = isObject(node.labels) ? Object.keys(node.labels) : listed(node.labels);
      return node.multiple ? { type: "array" } : { type: "string", enum: labels.map(String) };
    }
    case "MAP":
      return { type: "array" };
    default:
      return node.schema ?? (node.op === "LLM_WRITE" ? { type: "string" } : {});
  }
}

export function withFields(
  project: Project,
  text: string,
  about: string,
  given: Value,
  depth = 0,
): Reference[] {
  const schema = resolved(project, asObject(given));
  const fields = depth < DEEPEST ? Object.entries(asObject(schema.properties)) : [];
  return [
    {
      text,
      about: [depth === 0 && about, listed(schema.type).join(" or ")].filter(Boolean).join(", "),
      schema,
    },
    ...fields.flatMap(([name, field]) =>
      withFields(
        project,
        text + member(name),
        about,
        { $defs: schema.$defs ?? {}, ...asObject(field) },
        depth + 1,
      ),
    ),
  ];
}

const member = (name: string) =>
  /^[\p{L}_][\p{L}\d_]*$/u.test(name) ? `.${name}` : `[${JSON.stringify(name)}]`;

function resolved({ data }: Project, schema: JsonObject): JsonObject {
  const name = typeof schema.$ref === "string" ? idOf(schema.$ref) : "";
  const named = own(asObject(schema.$defs), name) ?? own(asObject(data.schemas), name);
  const present = listed(schema.anyOf).find((each) => asObject(each).type !== "null");
  const whole = { ...schema, ...asObject(named ?? present) };
  return whole.items ? { type: "array", ...whole } : whole;
}

/** The labels that a SWITCH's value can have, where they are known. */
export function casesOf(project: Project, path: string) {
  const { op, value } = nodeAt(project.data, path);
  const seen = op === "SWITCH" ? referencesAt(project, scopeOf(path), idOf(path)) : [];
  const schema = seen.find(({ text }) => text === value)?.schema;
  return schema?.type === "boolean" ? [true, false] : listed(schema?.enum);
}

/** Whole conditions that are often wanted, such as a test for each label. */
export function conditionsOn(references: Reference[]): Reference[] {
  return references.flatMap(({ text, schema }) =>
    listed(schema.enum).map((label) => ({
      text: `${text} == ${JSON.stringify(label)}`,
      about: "",
      schema: {},
    })),
  );
}
