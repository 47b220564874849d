import type { Schemas } from "../api";
import { OPS } from "../graph/ops";
import { same, type Value, valueAt } from "../json";
import { allNodes, type Edit, graphAddress, outlineOf } from "./workflow";

const RESULT = /^\$(?:vars|tmp)\.([a-z]+)(?:_\d+)?(?: \?\? null)?$/;

/** Knows which graphs of one file have an `output` that nobody has set. */
export class FollowingOutputs {
  /** By the output's address. */
  private readonly follows = new Map<string, boolean>();

  /** Notes the outputs that the user's edits set. */
  note(edits: Edit[]) {
    for (const edit of edits) {
      if (edit.do === "set" && edit.at.at(-1) === "output")
        this.follows.set(String(edit.at), false);
    }
  }

  /** The scopes whose output should follow their last block. */
  scopes(draft: Schemas["Draft"] | undefined): string[] {
    const outline = draft?.outline;
    if (!outline) return [];
    const bodies = [...allNodes(outline)].filter((path) => outlineOf(outline, path));
    return ["", ...bodies].filter((scope) => {
      const at = [...graphAddress(scope), "output"];
      if (!this.follows.has(String(at)) && looksUnset(valueAt(draft.data as Value, at))) {
        this.follows.set(String(at), true);
      }
      return this.follows.get(String(at));
    });
  }
}

/** A file does not say who set an output. It is blank, or has a name that the palette gave. */
function looksUnset(output: Value) {
  const name = typeof output === "string" && output.match(RESULT)?.[1];
  const isFromPalette = [...OPS.values()].some(({ title }) => title.toLowerCase() === name);
  return output == null || same(output, {}) || isFromPalette;
}
