import { useEffect, useRef, useState } from "react";
import { explainPress } from "../ui/keys";

/** Nobody reads a request faster than this, so an earlier press was meant for the last one. */
const READING_MS = 600;
/** Somebody who presses again while an answer is on its way may well do so once more. */
const IMPATIENCE_MS = 1500;

/** It outlives each request, since a run of presses does. */
let notBefore = 0;

/**
 * Says when what is on show may be answered. `take` is called for each attempt to answer, and one
 * that comes too soon restarts the wait. So a double tap, or a run of taps, answers one request.
 */
export function useReadiness(shown: string) {
  const [readyFor, setReadyFor] = useState<string>();
  const [attempts, setAttempts] = useState(0);
  const isSending = useRef(false);
  useEffect(() => {
    const wait = Math.max(READING_MS, notBefore - performance.now());
    const timer = setTimeout(() => setReadyFor(shown), wait);
    return () => clearTimeout(timer);
  }, [shown, attempts]);
  const isReady = readyFor === shown;

  function take(send: () => Promise<void>) {
    if (isSending.current) {
      notBefore = performance.now() + IMPATIENCE_MS;
    } else if (!isReady) {
      notBefore = performance.now() + (attempts ? IMPATIENCE_MS : READING_MS);
      setAttempts(attempts + 1);
      explainPress("Not answered: this request has only just appeared. Read it, and press again.");
    } else {
      isSending.current = true;
      void send().finally(() => {
        isSending.current = false;
      });
    }
  }
  return { isReady, take };
}
