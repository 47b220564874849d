import { useState } from "react";
import { useLocation, useParams, useSearchParams } from "wouter";
import { api, call, refresh, useApi } from "../api";

const PAGE = 25;
export const POLL_MS = 4000;

export type Queue = ReturnType<typeof useQueue>;

/** The page of the inbox that is on show, and the ways to move through it. */
export function useQueue() {
  const { requestId } = useParams();
  const [, navigate] = useLocation();
  const [search] = useSearchParams();
  const workflow = search.get("workflow") ?? undefined;
  /** With a batch, the queue holds its unsure rows. */
  const batch = search.get("batch") ?? undefined;
  const [cursors, setCursors] = useState<string[]>([]);
  const list = useApi(
    "/api/inbox",
    { query: { workflow, batch, limit: PAGE, cursor: cursors.at(-1) } },
    { refreshInterval: POLL_MS, dedupingInterval: 0 },
  );
  const items = list.data?.items ?? [];
  const place = items.findIndex((each) => each.request_id === requestId);

  const address = (id?: string, only = workflow) => {
    const query = String(new URLSearchParams(batch ? { batch } : only ? { workflow: only } : {}));
    return `/review${id ? `/${id}` : ""}${query && `?${query}`}`;
  };
  const open = (id?: string) => navigate(address(id), { replace: true });
  const after = async (cursor: string | undefined, limit: number) =>
    (await call(api.GET("/api/inbox", { params: { query: { workflow, batch, cursor, limit } } })))
      .items;

  /** The request after this one, whether or not this one is still open; after the last, the first. */
  async function advance() {
    const [[following], shown] = await Promise.all([after(requestId, 1), list.mutate()]);
    const next = following ?? (await after(undefined, 1))[0];
    if (!following) setCursors([]);
    else if (requestId && !shown?.items.some((each) => each.request_id === following.request_id)) {
      setCursors([...cursors, requestId]);
    }
    open(next?.request_id);
    refresh("/api/inbox/count");
  }

  async function back() {
    if (place !== 0) return open(items[Math.max(place - 1, 0)]?.request_id ?? requestId);
    if (!cursors.length) return;
    const earlier = await after(cursors.at(-2), PAGE + 1);
    const end = earlier.findIndex((each) => each.request_id === requestId);
    setCursors(cursors.slice(0, -1));
    open(earlier.at(end < 0 ? -1 : Math.max(end - 1, 0))?.request_id);
  }

  const following = place < 0 ? undefined : items[place + 1];
  // Fetched ahead, since the server is busy just after an answer, taking its run up again.
  useApi(
    "/api/inbox/{request_id}",
    following ? { path: { request_id: following.request_id } } : null,
  );
  async function forward() {
    if (!following) return advance();
    open(following.request_id);
    list.mutate();
    refresh("/api/inbox/count");
  }

  const nextPage = list.data?.next;
  return {
    list,
    requestId,
    workflow,
    batch,
    address,
    back,
    forward,
    earlierPage: cursors.length ? () => setCursors(cursors.slice(0, -1)) : undefined,
    laterPage: nextPage ? () => setCursors([...cursors, nextPage]) : undefined,
    narrowTo(only: string) {
      setCursors([]);
      navigate(address(undefined, only));
    },
  };
}
