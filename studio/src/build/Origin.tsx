import { Button, Notice } from "../ui";
import { type Editor, isUnsaved } from "./editor";
import { reload } from "./saving";

const ORIGINS = {
  restored: "Your unsaved edits were kept.",
  reloaded: "This file was changed elsewhere, and has been loaded again. Undo starts from here.",
  merged: "Changes made elsewhere were merged with yours. Undo starts from here.",
};

/** Says how the text came to be, where the user did not type it here. */
export function Origin({ editor }: { editor: Editor }) {
  const state = editor.state.useValue();
  const { origin, setAside, saved } = state;
  const canGoBack = setAside && isUnsaved(setAside) && !isUnsaved(state);
  const said = origin ? ORIGINS[origin] : canGoBack && "Your edits were set aside.";
  if (!said) return null;
  function discard() {
    editor.take(saved);
    reload(editor);
  }
  return (
    <Notice>
      <div className="row origin">
        <span>{said}</span>
        {origin === "restored" && (
          <Button small onClick={discard}>
            Discard them
          </Button>
        )}
        {canGoBack && (
          <Button small onClick={() => editor.load(setAside)}>
            Bring mine back
          </Button>
        )}
        <Button
          small
          kind="quiet"
          onClick={() => editor.set({ origin: undefined, setAside: undefined })}
        >
          Dismiss
        </Button>
      </div>
    </Notice>
  );
}
