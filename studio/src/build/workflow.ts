/** Reading a workflow's data, which may hold any mistake. */

import type { Schemas } from "../api";
import type { Outline } from "../graph";
import { idOf, pathIn, scopeOf } from "../graph/paths";
import { asObject, type Json, type Value, valueAt, withKey } from "../json";

export type Address = (string | number)[];
export type Edit = NonNullable<Schemas["EditWorkflow"]["edits"]>[number];
export type Finding = Schemas["Finding"];
export type Catalogue = Schemas["Catalogue"];
/** A node by its path, an edge by its address, or with neither, the workflow itself. */
export type Selection = {
  node?: string;
  edge?: Address;
  /** The node's paths before it was renamed. One of them stands while it is, and after an undo. */
  was?: string[];
};

/** Where a key takes a list, one item may stand alone. */
export const listed = (value: Value): Json[] =>
  Array.isArray(value) ? value : value == null ? [] : [value];

export const graphAddress = (scope: string): Address =>
  scope ? [...nodeAddress(scope), "body"] : [];

export const nodeAddress = (path: string): Address => [
  ...graphAddress(scopeOf(path)),
  "nodes",
  idOf(path),
];

export const nodeAt = (data: Value, path: string) => asObject(valueAt(data, nodeAddress(path)));

export const startsWith = (address: Address, start: Address) =>
  start.every((step, index) => address[index] === step);

/** The node, or the owner of the body, that an address lies in. */
function nodeHolding(at: Address): string {
  const ids: Address = [];
  for (let depth = 0; at[depth] === "nodes" && depth + 1 < at.length; depth += 3) {
    ids.push(at[depth + 1] ?? "");
    if (at[depth + 2] !== "body") break;
  }
  return ids.join("/");
}

export function outlineOf(top: Outline, scope: string): Outline | undefined {
  let outline: Outline | undefined = top;
  for (const id of scope ? scope.split("/") : []) {
    outline = outline?.nodes.find((node) => node.id === id)?.body ?? undefined;
  }
  return outline;
}

export function* allNodes(outline: Outline, prefix = ""): Generator<string> {
  for (const { id, body } of outline.nodes) {
    yield prefix + id;
    if (body) yield* allNodes(body, `${prefix}${id}/`);
  }
}

export type ScopedEdge = Outline["edges"][0] & { at: Address; scope: string };

export function* allEdges(outline: Outline, scope = ""): Generator<ScopedEdge> {
  for (const edge of outline.edges) yield { ...edge, at: edge.at ?? [], scope };
  for (const { id, body } of outline.nodes) {
    if (body) yield* allEdges(body, pathIn(scope, id));
  }
}

export function ancestors(outline: Outline | undefined, id: string): Set<string> {
  const sources = new Map<string, string[]>();
  for (const { source, target } of outline?.edges ?? []) {
    sources.set(target, [...(sources.get(target) ?? []), source]);
  }
  const found = new Set(sources.get(id));
  for (const each of found) for (const source of sources.get(each) ?? []) found.add(source);
  return found;
}

/** Stays the same as the lines around a finding move. */
export const identityOf = (finding: Finding) =>
  JSON.stringify([finding.code, finding.node, finding.message]);

/** What a finding leads to. One about a node in a callee or an agent leads to the calling block. */
export function placeOf(finding: Finding, outline: Outline): Selection | undefined {
  const edge = [...allEdges(outline)].find(({ at }) => startsWith(finding.at, at));
  if (edge) return { edge: edge.at };
  const drawn = new Set(allNodes(outline));
  let node = nodeHolding(finding.at) || (finding.at.length > 0 ? "" : (finding.node ?? ""));
  while (node && !drawn.has(node)) node = scopeOf(node);
  return node ? { node } : finding.at.length > 0 ? {} : undefined;
}

/** A set or a removal as the server will make it, so that typing need not wait for the server. */
export function withValue(data: Value, [step, ...rest]: Address, value: Value): Value {
  if (step === undefined) return value;
  const inner = withValue(valueAt(data, [step]), rest, value);
  if (Array.isArray(data)) {
    return data.toSpliced(Number(step), 1, ...(inner === undefined ? [] : [inner]));
  }
  return withKey(asObject(data), String(step), inner);
}

export const setting = (at: Address, value: Value): Edit =>
  value === undefined ? { do: "remove", at } : { do: "set", at, value };
