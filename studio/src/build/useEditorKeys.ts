import { useEffect } from "react";
import { nameOf } from "../ui/keys";
import type { Editor } from "./editor";
import { isUncommitted } from "./fields/lines";
import { save } from "./saving";

/** Undo is the file's own even in a field, so that there is one history, unless its text is not in the file. */
export function useEditorKeys(editor: Editor) {
  useEffect(() => {
    function onKeyDown(event: KeyboardEvent) {
      if (!(event.ctrlKey || event.metaKey) || event.altKey) return;
      if (document.querySelector("dialog[open]")) return;
      const name = nameOf(event);
      if (name === "ctrl+s") {
        if (!event.repeat) saveAll(editor);
      } else if (isUncommitted(document.activeElement)) return;
      else if (name === "ctrl+y" || name === "ctrl+shift+z") editor.redo();
      else if (name === "ctrl+z") editor.undo();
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
