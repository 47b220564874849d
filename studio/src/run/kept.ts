import { useState } from "react";
import { token } from "../api/client";

const kept = new Map<string, unknown>();

/**
 * State that is still there when the user comes back to the page. It stays in memory, and belongs
 * to one token, so that nothing typed is left for whoever signs in next.
 */
export function useKept<Value>(name: string, initial: () => Value) {
  const key = `${token.get()} ${name}`;
  const [value, setValue] = useState(() => (kept.has(key) ? (kept.get(key) as Value) : initial()));
  function keep(next: Value) {
    kept.set(key, next);
    setValue(next);
  }
  return [value, keep] as const;
}
