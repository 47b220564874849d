import type { ClientPathsWithMethod, FetchOptions, MethodResponse } from "openapi-fetch";
import { useState } from "react";
import useSWR, { mutate, type SWRConfiguration } from "swr";
import { api, call, token } from "./client";
import type { ApiError } from "./errors";
import type { paths } from "./schema";

type Path = ClientPathsWithMethod<typeof api, "get">;
type Params<P extends Path> = FetchOptions<paths[P]["get"]>["params"];
type Answer<P extends Path> = MethodResponse<typeof api, "get", P>;

const get = ([path, params]: [Path, unknown]) => call(api.GET(path, { params } as never));

/**
 * A cached GET: `useApi("/api/runs/{run_id}", { path: { run_id } }, { refreshInterval: 1000 })`.
 * With null for its parameters, nothing is fetched. A `refreshInterval` that depends on the data
 * should be an inline function: SWR asks a constant one again only after the wait that it last gave.
 */
export function useApi<P extends Path>(
  path: P,
  params?: Params<P> | null,
  options?: SWRConfiguration<Answer<P>, ApiError>,
) {
  // The token is in the key, so that nothing fetched with one is shown to the next.
  const key = params === null ? null : [path, params, token.get()];
  return useSWR<Answer<P>, ApiError>(key, get as (key: unknown) => Promise<Answer<P>>, options);
}

/** The project's workflow files, from every page of the list. */
export const useWorkflows = () =>
  useSWR(["/api/workflows", token.get()], async () => {
    let page = await call(api.GET("/api/workflows"));
    const files = [...page.items];
    while (page.next) {
      page = await call(api.GET("/api/workflows", { params: { query: { cursor: page.next } } }));
      files.push(...page.items);
    }
    return files;
  });

/** Fetch again whatever is on show from routes that begin with `prefix`. */
export const refresh = (prefix: string) =>
  mutate((key) => Array.isArray(key) && key[0].startsWith(prefix));

/** Something that a button does: `run` it, and show `busy` and `error`. */
export function useAction<Args extends unknown[]>(action: (...args: Args) => Promise<unknown>) {
  const [busy, setBusy] = useState(false);
  const [error, setError] = useState<unknown>();
  async function run(...args: Args) {
    setBusy(true);
    setError(undefined);
    try {
      await action(...args);
    } catch (failure) {
      setError(failure);
    } finally {
      setBusy(false);
    }
  }
  return { run, busy, error, clear: () => setError(undefined) };
}
