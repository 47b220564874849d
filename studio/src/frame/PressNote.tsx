import { useEffect } from "react";
import { Notice } from "../ui";
import { pressNote } from "../ui/keys";

const SHOWN_MS = 5000;

/** Says for a moment why a key or a tap did nothing. */
export function PressNote() {
  const note = pressNote.useValue();
  useEffect(() => {
    const timer = note ? setTimeout(pressNote.set, SHOWN_MS, null) : undefined;
    return () => clearTimeout(timer);
  }, [note]);
  return note && <Notice tone="accent">{note.text}</Notice>;
}
