/** How typing works in the forms' fields. Most are text areas, which can show any value. */

import type { ClipboardEvent, KeyboardEvent } from "react";

const isOneLine = (target: EventTarget): target is HTMLTextAreaElement =>
  target instanceof HTMLTextAreaElement && target.matches(".line") && !target.value.includes("\n");

/** Enter ends a one-line value and adds nothing to it. Shift+Enter breaks the line. */
export function commitsLine(event: KeyboardEvent): boolean {
  if (event.key !== "Enter" || event.shiftKey || event.nativeEvent.isComposing) return false;
  if (isOneLine(event.target)) event.preventDefault();
  return event.defaultPrevented;
}

/** A cell or a line that was copied brings its line break, which is no part of the value. */
export function pasteLine(event: ClipboardEvent) {
  const line = event.clipboardData.getData("text/plain").match(/^(.*)[\r\n]+$/)?.[1];
  if (line === undefined || !isOneLine(event.target)) return;
  event.preventDefault();
  document.execCommand("insertText", false, line); // Nothing else types into a field.
}

/** Marks a field whose text is not yet a value, and so is not in the file. */
export const uncommitted = (isSo: boolean) => ({ "data-uncommitted": isSo || undefined });

export const isUncommitted = (field: Element | null) => field?.matches("[data-uncommitted]");
