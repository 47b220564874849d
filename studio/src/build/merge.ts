/** A three-way merge of texts, line by line. */

import { diff3Merge, diffIndices } from "node-diff3";

type Hunk = { start: number; end: number; lines: string[] };

/** Returns a text with both sets of changes, or undefined if they change the same lines. */
export function merged(base: string, mine: string, theirs: string): string | undefined {
  const regions = diff3Merge(mine.split("\n"), base.split("\n"), theirs.split("\n"));
  const parts = regions.map(({ ok, conflict }) => ok ?? sideBySide(conflict));
  return parts.includes(undefined) ? undefined : parts.flat().join("\n");
}

/**
 * diff3 also calls changes to neighbouring lines a conflict. They merge if one of each pair keeps
 * its number of lines. Otherwise an added key could land in the node beside a deleted one.
 */
function sideBySide({ a, o, b }: Record<"a" | "o" | "b", string[]>): string[] | undefined {
  const hunks = [...hunksOf(o, a), ...hunksOf(o, b)].sort(
    (one, other) => one.start - other.start || one.end - other.end,
  );
  const parts: string[][] = [];
  let last: Hunk | undefined;
  for (const hunk of hunks) {
    if (last && hunk.start < last.end) return undefined;
    if (last && hunk.start === last.end && !isInPlace(hunk) && !isInPlace(last)) return undefined;
    parts.push(o.slice(last?.end, hunk.start), hunk.lines);
    last = hunk;
  }
  return [...parts, o.slice(last?.end)].flat();
}

const isInPlace = ({ start, end, lines }: Hunk) => lines.length === end - start;

export const hunksOf = (before: string[], after: string[]): Hunk[] =>
  diffIndices(before, after).map(({ buffer1: [start, length], buffer2Content: lines }) => ({
    start,
    end: start + length,
    lines,
  }));
