import { useEffect } from "react";
import type { Editor } from "./editor";
import { isUncommitted } from "./fields/lines";
import { save } from "./saving";

/** Undo is the file's own even in a field, so that there is one history, unless its text is not in the file. */
export function useShortcuts(editor: Editor) {
  useEffect(() => {
    function onKeyDown(event: KeyboardEvent) {
      if (!(event.ctrlKey || event.metaKey) || event.altKey || event.isComposing) return;
      if (document.querySelector("dialog[open]")) return;
      const key = event.key.toLowerCase();
      if (key === "s") {
        if (!event.repeat) saveAll(editor);
      } else if (isUncommitted(document.activeElement)) return;
      else if (key === "y" || (key === "z" && event.shiftKey)) editor.redo();
      else if (key === "z") editor.undo();
      else return;
      event.preventDefault();
    }
    addEventListener("keydown", onKeyDown);
    return () => removeEventListener("keydown", onKeyDown);
  }, [editor]);
}

/** A name that is being typed counts only once its field is left. */
function saveAll(editor: Editor) {
  const field = document.activeElement;
  if (field instanceof HTMLInputElement) {
    field.blur();
    field.focus();
  }
  save(editor);
}
