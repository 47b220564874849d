/**
 * The open files. Their editors outlive the page, and their unsaved work outlives the tab.
 *
 * Each tab stores its work under its own id, so two tabs on one file stay apart. A tab that opens
 * a file takes up what it had before a reload, or else what a closed tab left.
 */

import { onSignOut } from "../frame/session";
import { parseJson } from "../json";
import { allowed, storedUnder } from "../ui/store";
import { Editor, type File, isUnsaved, type Work } from "./editor";

const TAB = `${Date.now()}-${Math.random()}`;

const editors = new Map<string, Editor>();
onSignOut(() => editors.clear());

// The browser releases it when the tab closes or crashes. Plain HTTP to another host has no locks.
navigator.locks?.request(TAB, () => new Promise(() => {}));

/** `owner` is what `editsOf` gives. */
const keyOf = (owner: string, path: string) => `${owner}${JSON.stringify(path)} `;

/** The tabs that have stored work for a file, oldest first. */
const tabsAt = (key: string) =>
  storedUnder(key)
    .map((each) => each.slice(key.length))
    .sort();

/** The file's editor, if it is open or has work that was never saved. */
export async function openEditor(owner: string, path: string): Promise<Editor | undefined> {
  const key = keyOf(owner, path);
  const open = (await navigator.locks?.query().catch(() => undefined))?.held ?? [];
  if (editors.has(key)) return editors.get(key);
  const tabs = tabsAt(key);
  const tab =
    tabs.find((each) => each === allowed(() => sessionStorage.getItem(key))) ??
    tabs.findLast((each) => !open.some(({ name }) => name === each));
  const work: Work | null = tab && allowed(() => parseJson(localStorage.getItem(key + tab) ?? ""));
  if (!work) return undefined;
  localStorage.removeItem(key + tab);
  return opened(key, new Editor(work, "restored"));
}

export const editorOf = (owner: string, saved: File) =>
  editors.get(keyOf(owner, saved.path)) ??
  opened(keyOf(owner, saved.path), new Editor({ saved, text: saved.text, pending: [] }));

export function hasUnsavedWork(owner: string, path: string) {
  const key = keyOf(owner, path);
  const state = editors.get(key)?.state.get();
  return state ? isUnsaved(state) : tabsAt(key).length > 0;
}

function opened(key: string, editor: Editor) {
  function keep() {
    if (editors.get(key) !== editor) return; // A reply has come after its owner signed out.
    const { saved, text, pending, lastMade } = editor.state.get();
    const work: Work = { saved, text, pending, lastMade: pending[0] && lastMade };
    allowed(() => {
      // It is removed first, so that a full store never holds older work than the screen had.
      localStorage.removeItem(key + TAB);
      if (isUnsaved(work)) localStorage.setItem(key + TAB, JSON.stringify(work));
      sessionStorage.setItem(key, TAB);
    });
  }
  editors.set(key, editor);
  editor.state.subscribe(keep);
  keep();
  return editor;
}

addEventListener("beforeunload", (event) => {
  if ([...editors.values()].some((editor) => isUnsaved(editor.state.get()))) event.preventDefault();
});
