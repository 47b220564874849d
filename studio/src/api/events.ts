import { createParser, type EventSourceMessage } from "eventsource-parser";
import { useEffect, useEffectEvent } from "react";
import { send } from "./client";
import { ApiError } from "./errors";

type ServerEvent = { event: string; data: unknown };

const RETRY_MS = 1000;

/**
 * Follows server-sent events until the server's `end`, and resumes after a dropped connection.
 * Each connection begins with an `open` event.
 * The browser's EventSource is not used because it cannot send the token in a header.
 */
export function useEventStream(url: string | null, onEvent: (event: ServerEvent) => void) {
  const hear = useEffectEvent(onEvent);
  useEffect(() => {
    if (url === null) return;
    const stop = new AbortController();
    void follow(url, stop, (event) => hear(event));
    return () => stop.abort();
  }, [url]);
}

async function follow(url: string, stop: AbortController, hear: (event: ServerEvent) => void) {
  const { signal } = stop;
  const headers = new Headers({ Accept: "text/event-stream" });
  let hasEnded = false;
  function onEvent({ id, event = "message", data }: EventSourceMessage) {
    if (id) headers.set("Last-Event-ID", id);
    hasEnded ||= event === "end";
    if (!signal.aborted) hear({ event, data: JSON.parse(data) });
  }
  while (!signal.aborted) {
    try {
      const { body } = await send(new Request(url, { headers, signal }));
      if (!body) return;
      hear({ event: "open", data: null });
      const reader = body.pipeThrough(new TextDecoderStream()).getReader();
      const parser = createParser({ onEvent });
      for (let read = await reader.read(); !read.done; read = await reader.read()) {
        parser.feed(read.value);
      }
    } catch (error) {
      if (error instanceof ApiError && !error.isTransient) return;
    }
    if (hasEnded) return;
    await new Promise((resume) => setTimeout(resume, RETRY_MS));
  }
}
