/** Edits that the server has not made yet. */

import { pathIn, scopeOf } from "../graph/paths";
import { type JsonObject, same } from "../json";
import { type Edit, nodeAddress, startsWith, withValue } from "./workflow";

/**
 * Edits that are made together. Steps with the same `typing` are successive states of one field.
 * Each is made to the text as it was before the first, so only the last leaves a trace.
 */
export type Step = { edits: Edit[]; typing?: string };

const isOfValue = (edit: Edit) => edit.do === "set" || edit.do === "remove";

/** The step for new edits. It replaces `last` if both were typed in the same field. */
export function stepAfter(
  last: Step | undefined,
  edits: Edit[],
  isTyped: boolean,
  isSameField: boolean,
): Step {
  if (!isTyped || !edits.every(isOfValue)) return { edits };
  if (!isSameField || !last?.typing) return { edits, typing: String(Math.random()) };
  const earlier = last.edits
    .filter(isOfValue)
    .filter(({ at }) => !edits.some((edit) => same(edit.at, at)));
  return { edits: [...earlier, ...edits], typing: last.typing };
}

/** The data as it will be once these steps have set their values. */
export function withSteps(data: JsonObject, steps: Step[]): JsonObject {
  let result = data;
  for (const edit of steps.flatMap((step) => step.edits).filter(isOfValue)) {
    const value = edit.do === "set" ? (edit.value as JsonObject) : undefined;
    result = withValue(result, edit.at, value) as JsonObject;
  }
  return result;
}

/** Whether it removes a node or an edge, after which other edges have other addresses. */
export const movesEdges = ({ edits }: Step) =>
  edits.some(
    (edit) =>
      edit.do === "remove_node" || (edit.do === "remove" && typeof edit.at.at(-1) === "number"),
  );

/** A later step as it must be once `made` is made, which may have renamed the node that it edits. */
export function readdressed(step: Step, made: Step): Step {
  const rename = made.edits.find((edit) => edit.do === "rename_node");
  if (!rename) return step;
  const to = pathIn(scopeOf(rename.node), rename.to);
  const old = nodeAddress(rename.node);
  const moved = (path: string) =>
    `${path}/`.startsWith(`${rename.node}/`) ? to + path.slice(rename.node.length) : path;
  const edits = step.edits.map((edit): Edit => {
    if ("node" in edit) return { ...edit, node: moved(edit.node) };
    if ("source" in edit)
      return { ...edit, source: moved(edit.source), target: moved(edit.target) };
    return startsWith(edit.at, old)
      ? { ...edit, at: edit.at.with(old.length - 1, rename.to) }
      : edit;
  });
  return { ...step, edits };
}
