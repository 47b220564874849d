/** One open file. Its text is the truth: blocks are read from it, and history is a list of texts. */

import { ApiError, api, call, refresh, type Schemas } from "../api";
import type { JsonObject } from "../json";
import { store } from "../ui/store";
import { type Edit, withValue } from "./workflow";

type File = Schemas["WorkflowFile"];
type Step = { edits: Edit[]; topic?: string; done: (isMade: boolean) => void };

type EditorState = {
  saved: File;
  text: string;
  /** The last text that the server read. Absent until it has read one. */
  draft?: Schemas["Draft"];
  /** Edits that the server has not made yet. The first may be on its way. */
  pending: Step[];
  past: string[];
  future: string[];
  error?: unknown;
  /** What the file holds now, after a save was refused; null if it is gone. */
  theirs?: File | null;
};

const MOST_STEPS = 200;
const MOST_REMEMBERED = 20_000_000;
/** Typing in one place is one step to undo, until a pause this long. */
const PAUSE_MS = 1500;
const RETRY_MS = 1500;

const editors = new Map<string, Editor>();

/** Editors outlive the page, so that moving about the Studio loses nothing. */
export function editorOf(file: File): Editor {
  const editor = editors.get(file.path) ?? new Editor(file);
  editors.set(file.path, editor);
  return editor;
}

export const openEditor = (path: string) => editors.get(path);

export const isUnsaved = ({ text, saved, pending }: EditorState) =>
  text !== saved.text || pending.length > 0;

addEventListener("beforeunload", (event) => {
  if ([...editors.values()].some((editor) => isUnsaved(editor.state.get()))) event.preventDefault();
});

/** The workflow's data, with what has been typed since. */
export function dataOf({ draft, pending }: EditorState): JsonObject | undefined {
  let data = draft?.data as JsonObject | undefined;
  for (const edit of data ? pending.flatMap((step) => step.edits) : []) {
    if (edit.do !== "set" && edit.do !== "remove") break;
    const value = edit.do === "set" ? (edit.value as JsonObject) : undefined;
    data = withValue(data, edit.at, value) as JsonObject;
  }
  return data ?? undefined;
}

export class Editor {
  readonly path: string;
  readonly state;
  private working?: Promise<void>;
  private last = { topic: "", at: 0 };

  constructor(saved: File) {
    this.path = saved.path;
    this.state = store<EditorState>({ saved, text: saved.text, pending: [], past: [], future: [] });
    this.work();
  }

  /** Resolves to whether the edits were made. */
  edit(...edits: Edit[]): Promise<boolean> {
    const [only] = edits;
    const topic = edits.length === 1 && only?.do === "set" ? JSON.stringify(only.at) : undefined;
    return new Promise((done) => {
      const { pending } = this.state.get();
      const replaced = topic && pending.length > 1 && pending.at(-1)?.topic === topic;
      if (replaced) pending.at(-1)?.done(true);
      const kept = replaced ? pending.slice(0, -1) : pending;
      this.set({ pending: [...kept, { edits, topic, done }], error: undefined });
      this.work();
    });
  }

  type(text: string) {
    this.set({ ...this.moveTo(text, "text"), error: undefined });
    this.work();
  }

  undo = () => this.travel("past", "future");
  redo = () => this.travel("future", "past");
  dismiss = () => this.set({ error: undefined, theirs: undefined });

  /** Resolves to whether the file now holds the text. `over` is a newer file to replace. */
  async save(over?: File | null): Promise<boolean> {
    await this.settled();
    const { text, saved } = this.state.get();
    const body = { path: this.path, text };
    try {
      const version = (over ?? saved).version;
      const file = await (over === null
        ? call(api.POST("/api/workflows", { body }))
        : call(api.PUT("/api/workflows/file", { body: { ...body, version } })));
      this.set({ saved: file, theirs: undefined, error: undefined });
      refresh("/api/workflows");
      return true;
    } catch (error) {
      const status = error instanceof ApiError ? error.status : 0;
      this.set({ theirs: undefined });
      if (status === 404) this.set({ theirs: null });
      else if (status === 409) await this.fetchTheirs();
      else this.set({ error });
      return false;
    }
  }

  /** Shows the file as it is on disk. Undo brings back what was here. */
  take(file: File) {
    this.set({ ...this.moveTo(file.text), saved: file, theirs: undefined });
    this.work();
  }

  /** Follows a change made elsewhere, unless that would hide one made here. */
  async refresh() {
    const before = this.state.get().saved;
    const file = await this.read().catch(() => undefined);
    const state = this.state.get();
    if (file && state.saved === before && file.version !== before.version && !isUnsaved(state)) {
      this.take(file);
    }
  }

  async settled() {
    while (this.working) await this.working;
  }

  work = () => {
    this.working ??= this.catchUp().finally(() => {
      this.working = undefined;
      const { pending, text, draft, error } = this.state.get();
      if (pending.length > 0 || (draft?.text !== text && !error)) this.work();
    });
  };

  private async catchUp(): Promise<void> {
    const { text, pending } = this.state.get();
    const [step] = pending;
    const rest = () => this.state.get().pending.filter((each) => each !== step);
    try {
      const body = { path: this.path, text, edits: step?.edits };
      const draft = await call(api.POST("/api/workflows/edit", { body }));
      if (this.state.get().text !== text) return;
      this.set({ ...(step && this.moveTo(draft.text, step.topic)), draft, pending: rest() });
      step?.done(true);
    } catch (error) {
      if (error instanceof ApiError && error.status === 0) {
        return new Promise((resume) => setTimeout(resume, RETRY_MS));
      }
      // Later edits were made in the belief that this one was, so they go too.
      for (const each of this.state.get().pending) each.done(false);
      this.set({ error, pending: [] });
    }
  }

  private moveTo(next: string, topic = ""): Partial<EditorState> {
    const { text, past, saved } = this.state.get();
    if (next === text) return {};
    const isSameStep = topic && topic === this.last.topic && Date.now() - this.last.at < PAUSE_MS;
    this.last = { topic, at: Date.now() };
    const most = Math.min(MOST_STEPS, Math.ceil(MOST_REMEMBERED / (text.length + 1)));
    const steps = isSameStep && text !== saved.text ? past : [...past, text];
    return { text: next, past: steps.slice(-most), future: [] };
  }

  private async travel(from: "past" | "future", to: "past" | "future") {
    await this.settled();
    const state = this.state.get();
    const text = state[from].at(-1);
    if (text === undefined) return;
    this.last = { topic: "", at: 0 };
    const history = { [from]: state[from].slice(0, -1), [to]: [...state[to], state.text] };
    this.set({ text, ...history, error: undefined });
    this.work();
  }

  private async fetchTheirs() {
    try {
      this.set({ theirs: await this.read() });
    } catch (error) {
      this.set({ error });
    }
  }

  private read() {
    return call(api.GET("/api/workflows/file", { params: { query: { path: this.path } } }));
  }

  private set(change: Partial<EditorState>) {
    this.state.set({ ...this.state.get(), ...change });
  }
}
