import { useEffect, useEffectEvent, useState } from "react";

/** How long a request must be on show, with no key or button pressed, before it can be answered. */
const PAUSE_MS = 600;

const TYPED_IN =
  "textarea, select, [contenteditable], input:not([type=radio], [type=checkbox]), dialog[open] *";

type Actions = Record<string, (() => void) | false | undefined>;

/** The field that is being typed in. If it is taken away, what is typed next is still its text. */
let typedIn: Element | undefined;

addEventListener("pointerdown", () => {
  typedIn = undefined;
});
addEventListener("keydown", ({ key, target, ctrlKey, metaKey }) => {
  const isInField = target instanceof Element && target.matches(TYPED_IN);
  const isSending = key === "Enter" && (ctrlKey || metaKey || target instanceof HTMLInputElement);
  if (key === "Escape" || key === "Tab" || isSending) typedIn = undefined;
  else if (isInField) typedIn = target;
});
addEventListener("submit", () => {
  typedIn = undefined;
});

/** Single keys, which do nothing while somebody types, and act once however long they are held. */
export function useShortcuts(actions: Actions) {
  const onKey = useEffectEvent((event: KeyboardEvent) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
    if (event.target instanceof Element && event.target.matches(TYPED_IN)) return;
    if (typedIn && !typedIn.isConnected) return;
    const action = actions[keyOf(event)];
    if (!action) return;
    event.preventDefault();
    if (!event.repeat) action();
  });
  useEffect(() => {
    const listener = (event: KeyboardEvent) => onKey(event);
    addEventListener("keydown", listener);
    return () => removeEventListener("keydown", listener);
  }, []);
}

/** On a keyboard with another alphabet, a key counts as the Latin one in its place. */
function keyOf({ key, code }: KeyboardEvent) {
  const isLatin = /^[ -~]*$/.test(key);
  return (isLatin ? key : code.replace(/^(Key|Digit)/, "")).toLowerCase();
}

/**
 * False until there has been a pause since the component appeared. So a doubled key, a double
 * click or a run of presses meant for one request cannot answer the next.
 */
export function useHasPaused() {
  const [hasPaused, setHasPaused] = useState(false);
  useEffect(() => {
    const listening = new AbortController();
    const options = { capture: true, signal: listening.signal };
    let timer: number | undefined;
    const wait = () => {
      clearTimeout(timer);
      timer = window.setTimeout(() => setHasPaused(true), PAUSE_MS);
    };
    const onKey = (event: KeyboardEvent) => {
      wait();
      // A held Enter would press a button, or submit a form, again and again.
      const isWriting = event.target instanceof HTMLTextAreaElement;
      if (event.repeat && event.key === "Enter" && !isWriting) event.preventDefault();
    };
    wait();
    addEventListener("keydown", onKey, options);
    addEventListener("pointerdown", wait, options);
    return () => {
      clearTimeout(timer);
      listening.abort();
    };
  }, []);
  return hasPaused;
}
