import type { Schemas } from "../api";
import { dollars } from "../ui/format";
import { sum } from "./Columns";

export type Overview = Schemas["Overview"];
export type Figures = Schemas["Figures"];

/** From the bottom of the ladder to its top, and then the steps that nobody answered. */
export const RUNGS = [
  { key: "learned", name: "Learned head", color: "light-dark(#2a9d8f, #45c2b1)" },
  { key: "SMALL_EXEC", name: "Small model", color: "light-dark(#a3aef5, #aab4ff)" },
  { key: "MEDIUM_PLAN", name: "Medium model", color: "light-dark(#5b6ae0, #7482f2)" },
  { key: "LARGE_JUDGE", name: "Large model", color: "light-dark(#2b348c, #4c57c4)" },
  { key: "person", name: "Person", color: "light-dark(#e9a23b, #eebb5c)" },
  { key: "unsure", name: "Unsure", color: "light-dark(#b4b8c2, #6b7080)" },
  { key: "failed", name: "No valid answer", color: "light-dark(#d1495b, #ee7f8d)" },
];

const byRung = ({ answered, unsure, failed_steps }: Figures): Record<string, number> => ({
  ...answered,
  unsure,
  failed: failed_steps,
});

/** How many steps asked for an answer, whether or not they got one. */
export const questions = (figures: Figures) => sum(Object.values(byRung(figures)));

export const countOf = (figures: Figures, rung: string) => byRung(figures)[rung] ?? 0;

export const shareOf = (figures: Figures, rung: string) =>
  countOf(figures, rung) / (questions(figures) || 1);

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
