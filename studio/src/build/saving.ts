/** Keeps an editor and its file in step, and never drops a change that was made elsewhere. */

import { ApiError, api, call, refresh } from "../api";
import { type Conflict, type Editor, type File, isUnsaved } from "./editor";
import { merged } from "./merge";
import { type Finding, identityOf } from "./workflow";

type Outcome = "saved" | "merged" | "refused";

const underWay = new WeakMap<Editor, Promise<Outcome>>();

/**
 * Saves the text over the version that it was made from, merging in what has changed since.
 * `over` is a version that the user has seen and chosen to replace, or null for a missing file.
 */
export function save(editor: Editor, over?: File | null): Promise<Outcome> {
  const saving = Promise.resolve(underWay.get(editor))
    .then(() => write(editor, over))
    .catch((error): Outcome => {
      editor.set({ error: notSaved(error), conflict: undefined });
      return "refused";
    });
  underWay.set(editor, saving);
  return saving;
}

/** Follows a change made elsewhere, unless that would hide one made here. */
export async function reload(editor: Editor) {
  const before = editor.state.get().saved;
  const file = await read(editor).catch(() => undefined);
  const state = editor.state.get();
  if (!file?.text.trim() || file.version === before.version) return;
  if (state.saved !== before || isUnsaved(state)) return;
  editor.load({ saved: file, text: file.text, pending: [] }, { origin: "reloaded" });
}

async function write(editor: Editor, over?: File | null): Promise<Outcome> {
  if (!(await editor.settled())) throw editor.state.get().outage;
  const { text, saved } = editor.state.get();
  const body = { path: editor.path, text };
  try {
    const file = await (over === null
      ? call(api.POST("/api/workflows", { body }))
      : call(
          api.PUT("/api/workflows/file", { body: { ...body, version: (over ?? saved).version } }),
        ));
    const { origin } = editor.state.get();
    editor.set({
      saved: file,
      conflict: undefined,
      error: undefined,
      setAside: undefined,
      origin: origin === "merged" ? origin : undefined,
    });
    refresh("/api/workflows");
    return "saved";
  } catch (error) {
    if (!(error instanceof ApiError) || ![404, 409].includes(error.status)) throw error;
  }
  const conflict = await conflictOf(editor, saved.text, text);
  const now = editor.state.get();
  if (now.text !== text || now.pending.length > 0) return write(editor); // Typing went on.
  if (conflict.kind !== "changed" || conflict.merge?.errors.length !== 0) {
    editor.set({ conflict });
    return "refused";
  }
  editor.load(
    { saved: conflict.theirs, text: conflict.merge.text, pending: [] },
    { origin: "merged" },
  );
  return (await write(editor)) === "refused" ? "refused" : "merged";
}

async function conflictOf(editor: Editor, base: string, mine: string): Promise<Conflict> {
  let theirs: File;
  try {
    theirs = await read(editor);
  } catch (error) {
    if (!(error instanceof ApiError) || ![404, 422].includes(error.status)) throw error;
    return error.status === 404 ? { kind: "gone" } : { kind: "unreadable", reason: error.message };
  }
  const text = theirs.text.trim() ? merged(base, mine, theirs.text) : undefined;
  if (text === undefined) return { kind: "changed", theirs };
  let errors = await errorsIn(editor, text);
  for (const side of [mine, theirs.text]) {
    const known = errors.length > 0 ? (await errorsIn(editor, side)).map(identityOf) : [];
    errors = errors.filter((each) => !known.includes(identityOf(each)));
  }
  return { kind: "changed", theirs, merge: { text, errors } };
}

async function errorsIn({ path }: Editor, text: string): Promise<Finding[]> {
  const { findings } = await call(api.POST("/api/workflows/check", { body: { path, text } }));
  return findings.filter(({ severity }) => severity === "error");
}

const read = ({ path }: Editor) =>
  call(api.GET("/api/workflows/file", { params: { query: { path } } }));

function notSaved(error: unknown) {
  if (!(error instanceof ApiError) || ![0, 401].includes(error.status)) return error;
  const message = "Nothing was saved, as the server could not be reached.";
  return new ApiError(error.status, { message, fix: "Your edits are kept. Save them again." });
}
