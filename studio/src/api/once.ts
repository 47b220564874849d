/**
 * One-time keys, for the requests that start something.
 *
 * A request keeps its key until a reply says that it has started. So one whose reply was lost starts
 * nothing more when it is made again, even after a reload, in another tab or with a new token.
 */

import { useRef } from "react";
import { allowed, keptStore } from "../ui/store";
import { ApiError } from "./errors";

const MOST_KEPT = 20;

/** `asked` is a hash, so that nothing typed is stored. The server refuses a key that two share. */
export type Attempt = { asked: number; key: string; isNew: boolean };
type Send<Reply> = (header: { "idempotency-key": string }) => Promise<Reply>;

const stored = keptStore("lattice.unconfirmed");
const unconfirmed = (): Attempt[] => allowed(() => JSON.parse(stored.get() ?? "[]")) ?? [];

function keep(attempt: Attempt, isUnconfirmed: boolean) {
  const others = unconfirmed().filter(({ asked }) => asked !== attempt.asked);
  const all = isUnconfirmed ? [...others.slice(1 - MOST_KEPT), attempt] : others;
  stored.set(all.length > 0 ? JSON.stringify(all) : null);
}

function hashOf(text: string) {
  let hash = 0x811c9dc5;
  for (let at = 0; at < text.length; at++) hash = Math.imul(hash ^ text.charCodeAt(at), 0x1000193);
  return hash;
}

export const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/** Returns an unconfirmed attempt at this request, or `last` if it was one, or else a new one. */
export function attemptAt(request: unknown, last?: Attempt): Attempt {
  const asked = hashOf(JSON.stringify(request));
  const earlier = [...unconfirmed(), last].find((each) => each?.asked === asked);
  return { asked, key: earlier?.key ?? newKey(), isNew: !earlier };
}

export async function sendOnce<Reply>(attempt: Attempt, send: Send<Reply>) {
  keep(attempt, true);
  try {
    const reply = await send({ "idempotency-key": attempt.key });
    keep(attempt, false);
    return reply;
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    if (error.code === "key_reused") keep(attempt, false);
    if (error.code !== "unreachable") throw error;
    throw new ApiError(error.status, {
      code: error.code,
      message: "The server cannot be reached, and this may already have started.",
      fix: "Check your connection, and send it again unchanged. It will not start twice.",
    });
  }
}

/** `sendOnce` for a form, whose doubled press also repeats an attempt that has been confirmed. */
export function useSendOnce() {
  const last = useRef<Attempt>(undefined);
  return <Reply>(request: unknown, send: Send<Reply>) => {
    last.current = attemptAt(request, last.current);
    return sendOnce(last.current, send);
  };
}
