import { useState } from "react";
import { onSignOut, ownerOf, useSession } from "../frame/session";

const kept = new Map<string, unknown>();
onSignOut(() => kept.clear());

/**
 * State that is still there when the user comes back to the page. It stays in memory, and belongs
 * to one person, so that nothing typed is left for whoever signs in next.
 */
export function useKept<Value>(name: string, initial: () => Value) {
  const key = `${ownerOf(useSession())} ${name}`;
  const [value, setValue] = useState(() => (kept.has(key) ? (kept.get(key) as Value) : initial()));
  function keep(next: Value) {
    kept.set(key, next);
    setValue(next);
  }
  return [value, keep] as const;
}
