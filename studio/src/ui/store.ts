import { useSyncExternalStore } from "react";

/** A value that code outside React can set, and that components can follow. */
export function store<Value>(value: Value) {
  const listeners = new Set<() => void>();
  const get = () => value;
  const subscribe = (listener: () => void) => {
    listeners.add(listener);
    return () => listeners.delete(listener);
  };
  return {
    get,
    subscribe,
    set(next: Value) {
      value = next;
      for (const listener of listeners) listener();
    },
    useValue: () => useSyncExternalStore(subscribe, get),
  };
}

/** A store that outlives the page, where the browser allows that. */
export function keptStore(key: string) {
  const storage = allowed(() => localStorage);
  const inner = store(storage?.getItem(key) ?? null);
  addEventListener("storage", (event) => event.key === key && inner.set(event.newValue));
  return {
    ...inner,
    set(next: string | null) {
      allowed(() => (next === null ? storage?.removeItem(key) : storage?.setItem(key, next)));
      inner.set(next);
    },
  };
}

/** The keys in the browser's storage that begin with `prefix`. */
export const storedUnder = (prefix: string) =>
  (allowed(() => Object.keys(localStorage)) ?? []).filter((key) => key.startsWith(prefix));

/** Runs an action on the browser's storage, which may be full or forbidden. */
export function allowed<Result>(action: () => Result): Result | undefined {
  try {
    return action();
  } catch {
    return undefined;
  }
}
