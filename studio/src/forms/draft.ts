import { type ChangeEvent, useState } from "react";
import { same, type Value } from "../json";

type Control = HTMLInputElement | HTMLTextAreaElement;
export type Reading = { value: Value; problem?: string };

/**
 * Keeps text as it was typed ("1." or "{") for as long as the value is the one that it gave.
 * A problem is shown once the control is left, and stops the form from being submitted.
 */
export function useDraft(
  field: { value: Value; onChange: (value: Value) => void },
  write: (value: Value) => string,
  read: (text: string) => Reading,
) {
  const [draft, setDraft] = useState<Reading & { text: string; isLeft?: boolean }>();
  const current = draft && same(draft.value ?? null, field.value ?? null) ? draft : undefined;
  function type(text: string) {
    const reading = read(text);
    setDraft({ ...reading, text });
    if (!same(reading.value, field.value)) field.onChange(reading.value);
  }
  const control = {
    value: current?.text ?? write(field.value),
    ref: (element: Control | null) => element?.setCustomValidity(current?.problem ?? ""),
    onBlur: () => setDraft(current && { ...current, isLeft: true }),
    onChange: (event: ChangeEvent<Control>) => type(event.target.value),
  };
  return { control, type, problem: current?.isLeft ? current.problem : undefined };
}
