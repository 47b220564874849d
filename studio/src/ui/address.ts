import { useSearchParams } from "wouter";

/** The page's state as the address holds it, so that it can be bookmarked, shared and undone. */
export function useAddress() {
  const [params, setParams] = useSearchParams();
  function change(changes: Record<string, string | undefined>, replace = false) {
    const next = new URLSearchParams(location.search);
    for (const [name, value] of Object.entries(changes)) {
      if (value) next.set(name, value);
      else next.delete(name);
    }
    setParams(next, { replace });
  }
  return [(name: string) => params.get(name) || undefined, change] as const;
}

export const stepAddress = (runId: string, step: string) =>
  `/runs/${runId}?${new URLSearchParams({ step })}`;
