import type { Schemas } from "../api";
import { initialValue, type Schema } from "../forms";
import { drafts as kept } from "../frame/session";
import { own, parseJson, type Value } from "../json";

const MOST_KEPT = 50;

type Drafts = Record<string, { value?: Value }>;

function draftsIn(text: string | null): Drafts {
  try {
    return parseJson(text ?? "{}");
  } catch {
    return {};
  }
}

function keep(key: string, draft?: Drafts[string]) {
  const others = Object.entries(draftsIn(kept.get())).filter(([id]) => id !== key);
  const all = [...others.slice(1 - MOST_KEPT), [key, draft]];
  kept.set(JSON.stringify(Object.fromEntries(all)));
}

export const forgetDraft = (key: string) => keep(key);

export const startOf = ({ has_candidate, candidate, answer_schema }: Schemas["Question"]) =>
  has_candidate ? (candidate as Value) : initialValue(answer_schema as Schema);

/** The answer as it stands, which the form and the page beside it both change. */
export function useKeptAnswer(key: string, start: Value) {
  const draft = own(draftsIn(kept.useValue()), key);
  return [draft ? draft.value : start, (value: Value) => keep(key, { value })] as const;
}
