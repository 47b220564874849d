import type { Schemas } from "../api";
import { dollars } from "../ui/format";
import { sum } from "./Columns";

export type Overview = Schemas["Overview"];
export type Figures = Schemas["Figures"];

/** From the bottom of the ladder to its top. */
export const RUNGS = [
  { key: "learned", name: "Learned head", color: "light-dark(#2a9d8f, #45c2b1)" },
  { key: "SMALL_EXEC", name: "Small model", color: "light-dark(#a3aef5, #aab4ff)" },
  { key: "MEDIUM_PLAN", name: "Medium model", color: "light-dark(#5b6ae0, #7482f2)" },
  { key: "LARGE_JUDGE", name: "Large model", color: "light-dark(#2b348c, #4c57c4)" },
  { key: "person", name: "Person", color: "light-dark(#e9a23b, #eebb5c)" },
];

export const answers = ({ answered }: Figures) => sum(Object.values(answered));

export const shareOf = (figures: Figures, rung: string) =>
  (figures.answered[rung] ?? 0) / (answers(figures) || 1);

export function cost({ cost_usd, known_cost_usd, unreported_cost_usd }: Schemas["Spent"]): string {
  const known = (unreported_cost_usd > 0 ? "up to " : "") + dollars(known_cost_usd);
  if (cost_usd !== null) return known;
  return known_cost_usd > 0 ? `${known} + unknown` : "unknown";
}

/** The times are the server's, and have no zone, so they are shown as they are written. */
export function periodsOf({ periods, unit }: Overview) {
  return Object.entries(periods).map(([start, figures]) => {
    const day = new Date(`${start}Z`).toLocaleDateString(undefined, {
      day: "numeric",
      month: "short",
      timeZone: "UTC",
    });
    return { label: unit === "hour" ? start.slice(11, 16) : day, figures };
  });
}
