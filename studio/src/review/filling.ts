import { useState } from "react";
import type { Schemas } from "../api";
import { type Schema, type Shape, shapeOf } from "../forms";
import { exactNumber, type Json, same, type Value, valueAt, withValueAt } from "../json";
import { words } from "../ui/format";
import { startOf, useKeptAnswer } from "./drafts";

type Word = Schemas["PageWord"];
type Kind = "text" | "number" | "date";
type Fillable = { path: string[]; id: string; label: string; kind: Kind };
/** The words that were clicked for a field, and the values that they may mean. */
type Pick = { place: string; first: number; last: number; readings: Json[] };

export type Filling = ReturnType<typeof useFilling>;

/** The fields that words on a page can fill, by the `data-path` of each. */
function fillable(shape: Shape, root: Schema, value: Value, path: string[]): Fillable[] {
  const inside = (key: string, schema: Schema | boolean | undefined) =>
    fillable(shapeOf(schema, root), root, valueAt(value, [key]), [...path, key]);
  if (Array.isArray(value)) return value.flatMap((_, at) => inside(String(at), shape.items));
  if (shape.properties && (value != null || !path.length)) {
    return Object.entries(shape.properties).flatMap(([key, each]) => inside(key, each));
  }
  const isNumber = shape.type === "number" || shape.type === "integer";
  if (shape.choices || !(isNumber || shape.type === "string")) return [];
  const kind = isNumber ? "number" : shape.format === "date" ? "date" : "text";
  const parts = path.map((part) => (/^\d+$/.test(part) ? Number(part) + 1 : words(part)));
  return [{ path, id: path.join("."), label: parts.join(" ") || "Answer", kind }];
}

function readingsOf(kind: Kind, chosen: Word[]): Json[] {
  if (kind === "text") return [chosen.map((each) => each.text).join(" ")];
  return chosen.flatMap<Json>((each) =>
    kind === "date" ? each.dates : each.numbers.map(exactNumber),
  );
}

/** Fills the field that last had the focus, at first the least sure, with words that are clicked. */
export function useFilling(question: Schemas["Question"], focused: string | undefined) {
  const [schema, start] = [question.answer_schema as Schema, startOf(question)];
  const [answer, setAnswer] = useKeptAnswer(question.draft_key, start);
  const [chosen, choose] = useState<string>();
  const [seenFocus, setSeenFocus] = useState(focused);
  const [picks, setPicks] = useState(new Map<string, Pick>());
  const [missed, setMissed] = useState<{ id: string; text: string }>();

  const isForm = question.kind === "form" && question.standing === "open";
  const fields = isForm ? fillable(shapeOf(schema, schema), schema, answer, []) : [];
  const named = (id?: string) => fields.find((each) => each.id === id);
  if (focused !== seenFocus) {
    setSeenFocus(focused);
    if (named(focused)) choose(focused);
  }
  const unsure = fields.find((each) => each.path[0] === question.unsure_fields[0]);
  const field = named(chosen) ?? unsure ?? fields[0];

  /** A pick counts only while its field still holds what it gave, or has yet to be told which. */
  function pickOf(id: string) {
    const [pick, value] = [picks.get(id), valueAt(answer, named(id)?.path ?? [])];
    const holds = pick && (pick.readings.length > 1 || same(pick.readings[0], value));
    return holds ? pick : undefined;
  }
  const fill = (value: Json) => field && setAnswer(withValueAt(answer, field.path, value));

  /** A text grows by a word beside it, or up to any word with Shift. */
  function click(place: string, onPage: Word[], at: number, extend: boolean) {
    if (!field) return;
    const before = field.kind === "text" ? pickOf(field.id) : undefined;
    const grows =
      before?.place === place && (extend || at === before.first - 1 || at === before.last + 1);
    const [first, last] = grows
      ? [Math.min(before.first, at), Math.max(before.last, at)]
      : [at, at];
    const readings = readingsOf(field.kind, onPage.slice(first, last + 1));
    setMissed(readings.length ? undefined : { id: field.id, text: onPage[at]?.text ?? "" });
    if (!readings.length) return;
    setPicks(new Map(picks).set(field.id, { place, first, last, readings }));
    if (readings.length === 1) fill(readings[0] ?? null);
  }

  return {
    fields,
    field,
    choose,
    click,
    fill,
    pickOf,
    value: field && valueAt(answer, field.path),
    missed: missed && missed.id === field?.id ? missed.text : undefined,
    /** Whether the suggested value still stands, and with it the box where it was read. */
    isAsSuggested: (id: string) => {
      const path = named(id)?.path;
      return !path || same(valueAt(answer, path), valueAt(start, path));
    },
  };
}
