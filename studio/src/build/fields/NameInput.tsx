import { type ComponentProps, useId, useState } from "react";
import type { JsonObject } from "../../json";
import { uncommitted } from "./lines";

type Props = Omit<ComponentProps<"input">, "name"> & {
  name: string;
  /** If it returns a promise, the new name is shown until that is kept. */
  onRename: (name: string) => unknown;
  /** The names beside it, which it may not take. */
  taken?: readonly string[];
  rule?: { pattern: RegExp; wording: string };
};

/** Renames on Enter or on leaving, since the names on the way to the new one may be taken. */
export function NameInput({ name, onRename, taken = [], rule, ...control }: Props) {
  const id = useId();
  const [draft, setDraft] = useState<{ of: string; text: string; isLeft?: boolean }>();
  const [sent, setSent] = useState<string>();
  const current = sent ?? name;
  const typed = draft?.of === current ? draft : undefined;
  const next = typed?.text.trim() ?? current;

  function problemOf() {
    if (next === current) return undefined;
    if (!next) return "A name is needed.";
    if (taken.includes(next)) return `“${next}” is taken.`;
    return rule && !rule.pattern.test(next) ? rule.wording : undefined;
  }
  const problem = problemOf();

  async function commit() {
    if (problem) return setDraft(typed && { ...typed, isLeft: true });
    setDraft(undefined);
    if (next === current) return;
    setSent(next);
    await onRename(next);
    setSent((latest) => (latest === next ? undefined : latest));
  }
  const isRefused = Boolean(problem && typed?.isLeft);
  return (
    <div className="name-input">
      <input
        {...control}
        {...uncommitted(typed !== undefined)}
        value={typed?.text ?? current}
        aria-invalid={isRefused || control["aria-invalid"]}
        aria-describedby={isRefused ? id : control["aria-describedby"]}
        autoComplete="off"
        autoCapitalize="off"
        spellCheck={false}
        onChange={(event) => setDraft({ of: current, text: event.target.value })}
        onBlur={commit}
        onKeyDown={({ key, nativeEvent }) => {
          if (key === "Enter" && !nativeEvent.isComposing) commit();
          if (key === "Escape") setDraft(undefined);
        }}
      />
      {isRefused && (
        <p ref={bringIntoView} id={id} className="field-error" role="alert">
          {problem} It is still “{current}”.
        </p>
      )}
    </div>
  );
}

const bringIntoView = (element: Element | null) =>
  void element?.scrollIntoView({ block: "nearest" });

export const renamed = (object: JsonObject, from: string, to: string): JsonObject =>
  Object.fromEntries(
    Object.entries(object).map(([key, value]) => [key === from ? to : key, value]),
  );

export function freeName(object: JsonObject, stem: string) {
  let name = stem;
  for (let n = 2; Object.hasOwn(object, name); n++) name = `${stem}_${n}`;
  return name;
}
