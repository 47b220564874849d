import { useEffect, useRef, useState } from "react";
import { api, call, type Schemas } from "../api";
import { isConnected } from "../api/client";

const PAUSE_MS = 300;

export type Check = { verdict?: Schemas["Verdict"]; error?: unknown; isCurrent: boolean };

/**
 * Checks a text once typing pauses, and again if the `catalogue` of tools changes.
 * The last verdict stands until the next one comes.
 */
export function useCheck(path: string, text: string, catalogue: unknown): Check {
  const [last, setLast] = useState<Omit<Check, "isCurrent"> & { text: string }>();
  const hasBegun = useRef(false);
  const isReachable = isConnected.useValue();
  useEffect(() => {
    if (!isReachable) return;
    const stale = new AbortController();
    const { signal } = stale;
    const pause = hasBegun.current ? PAUSE_MS : 0;
    hasBegun.current = true;
    const timer = setTimeout(async () => {
      const answer = await call(
        api.POST("/api/workflows/check", { body: { path, text }, signal }),
      ).then(
        (verdict) => ({ verdict }),
        (error) => ({ error }),
      );
      if (!signal.aborted) setLast({ ...answer, text });
    }, pause);
    return () => {
      clearTimeout(timer);
      stale.abort();
    };
  }, [path, text, isReachable, catalogue]);
  return { ...last, isCurrent: last?.text === text };
}
