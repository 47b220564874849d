import { type ComponentProps, useState } from "react";
import type { JsonObject } from "../../json";

type Props = Omit<ComponentProps<"input">, "name"> & {
  name: string;
  onRename: (name: string) => void;
  /** The names beside it, which it may not take. */
  taken?: readonly string[];
};

/** Renames on Enter or on leaving, since the names on the way to the new one may be taken. */
export function NameInput({ name, onRename, taken = [], ...control }: Props) {
  const [typed, setTyped] = useState<string>();
  const next = typed?.trim();
  const isTaken = next !== undefined && next !== name && taken.includes(next);
  function commit() {
    setTyped(undefined);
    if (next && next !== name && !isTaken) onRename(next);
  }
  return (
    <input
      {...control}
      value={typed ?? name}
      aria-invalid={isTaken || control["aria-invalid"]}
      title={isTaken ? "That name is taken." : undefined}
      autoComplete="off"
      spellCheck={false}
      onChange={(event) => setTyped(event.target.value)}
      onBlur={commit}
      onKeyDown={({ key }) => {
        if (key === "Enter") commit();
        if (key === "Escape") setTyped(undefined);
      }}
    />
  );
}

export const renamed = (object: JsonObject, from: string, to: string): JsonObject =>
  Object.fromEntries(
    Object.entries(object).map(([key, value]) => [key === from ? to : key, value]),
  );

export function freeName(object: JsonObject, stem: string) {
  let name = stem;
  for (let n = 2; Object.hasOwn(object, name); n++) name = `${stem}_${n}`;
  return name;
}
