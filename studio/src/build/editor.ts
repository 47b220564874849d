/** One open file. Its text is the truth: blocks are read from it, and history is a list of texts. */

import { ApiError, api, call, type Schemas } from "../api";
import type { JsonObject } from "../json";
import { store } from "../ui/store";
import { FollowingOutputs } from "./outputs";
import { readdressed, type Step, stepAfter, withSteps } from "./steps";
import type { Edit, Finding } from "./workflow";

export type File = Schemas["WorkflowFile"];

/** Why a save was refused. `theirs` is what the file holds now. */
export type Conflict =
  | { kind: "gone" }
  | { kind: "unreadable"; reason: string }
  | { kind: "changed"; theirs: File; merge?: { text: string; errors: Finding[] } };

/** All that must be kept for no edit to be lost. */
export type Work = {
  /** The file that `text` was made from. A save names its version. */
  saved: File;
  text: string;
  /** The first may be on its way to the server. */
  pending: Step[];
  /** The last step that was made. More typing in its field starts again from `before`. */
  lastMade?: { typing?: string; before: string; after: string };
};

export type EditorState = Work & {
  /** The last text that the server read. Absent until it has read one. */
  draft?: Schemas["Draft"];
  past: string[];
  future: string[];
  error?: unknown;
  /** Set while the server cannot be asked. The pending edits wait for it. */
  outage?: ApiError;
  conflict?: Conflict;
  /** How the text came to be, where the user did not type it here. */
  origin?: "restored" | "reloaded" | "merged";
  /** The edits that were dropped for the file on disk, which the user can ask back. */
  setAside?: Work;
};

const MOST_STEPS = 200;
const MOST_REMEMBERED = 20_000_000;
/** Typing in the text view is one step to undo, until a pause this long. */
const PAUSE_MS = 1500;
const TEXT_FIELDS = "textarea, input:not([type=checkbox], [type=radio])";

export const isUnsaved = ({ text, saved, pending }: Work) =>
  text !== saved.text || pending.length > 0;

/** The workflow's data, with what has been typed since. */
export const dataOf = ({ draft, pending }: EditorState) =>
  draft?.data ? withSteps(draft.data as JsonObject, pending) : undefined;

/** Holds a file's text and history, and has the server make each block edit to it in turn. */
export class Editor {
  readonly path: string;
  readonly state;
  private readonly outputs = new FollowingOutputs();
  private readonly waiting = new WeakMap<Step, (isMade: boolean) => void>();
  private working?: Promise<void>;
  private lastAsked?: { step: Step; field: Element | null };
  private lastTypedAt = 0;

  constructor(work: Work, origin?: EditorState["origin"]) {
    this.path = work.saved.path;
    this.state = store<EditorState>({ ...work, origin, past: [], future: [] });
  }

  /** Resolves to whether the edits were made. */
  edit(...edits: Edit[]): Promise<boolean> {
    const field = document.activeElement;
    const isTyped = field?.matches(TEXT_FIELDS) ?? false;
    const step = stepAfter(this.lastAsked?.step, edits, isTyped, field === this.lastAsked?.field);
    this.lastAsked = { step, field };
    this.outputs.note(edits);
    const { pending } = this.state.get();
    const replaces = step.typing && pending.length > 1 && pending.at(-1)?.typing === step.typing;
    this.set({ pending: [...(replaces ? pending.slice(0, -1) : pending), step], error: undefined });
    this.work();
    return new Promise((done) => this.waiting.set(step, done));
  }

  /** Ends the edit that is being typed, so that the next is another step to undo. */
  commit() {
    this.lastAsked = undefined;
    this.lastTypedAt = 0;
  }

  type(text: string) {
    const isSameStep = Date.now() - this.lastTypedAt < PAUSE_MS;
    this.commit();
    this.lastTypedAt = Date.now();
    this.set({ ...this.moveTo(text, isSameStep), error: undefined });
    this.work();
  }

  undo = () => this.travel("past", "future");
  redo = () => this.travel("future", "past");

  /** Starts from another version of the file. History ends, as its texts lack what that gained. */
  load(work: Work, more: Pick<EditorState, "origin" | "setAside"> = {}) {
    this.commit();
    const cleared = {
      error: undefined,
      conflict: undefined,
      origin: undefined,
      setAside: undefined,
    };
    this.set({ ...cleared, ...work, ...more, past: [], future: [] });
    this.work();
  }

  /** Shows a file as it is on disk, and sets the unsaved edits aside. */
  take(file: File) {
    const { saved, text, pending } = this.state.get();
    this.load(
      { saved: file, text: file.text, pending: [] },
      { setAside: { saved, text, pending } },
    );
  }

  /** Resolves once the pending edits are made, or to false if the server cannot be asked. */
  async settled(): Promise<boolean> {
    if (this.state.get().outage) this.work();
    while (this.working) await this.working;
    return !this.state.get().outage;
  }

  work = () => {
    this.working ??= this.catchUp().then((mayGoOn) => {
      this.working = undefined;
      const { pending, text, draft } = this.state.get();
      if (mayGoOn && (pending.length > 0 || draft?.text !== text)) this.work();
    });
  };

  set(change: Partial<EditorState>) {
    this.state.set({ ...this.state.get(), ...change });
  }

  /** Has the server make the first pending step, or only read the text. */
  private async catchUp(): Promise<boolean> {
    const { text, pending, draft: read, lastMade: last } = this.state.get();
    const [step] = read ? pending : [];
    const amends =
      step?.typing !== undefined && step.typing === last?.typing && last.after === text;
    const before = amends ? last.before : text;
    const following = step && this.outputs.scopes(read);
    try {
      const body = { path: this.path, text: before, edits: step?.edits, following };
      const draft = await call(api.POST("/api/workflows/edit", { body }));
      const now = this.state.get();
      if (now.text !== text || (step && now.pending[0] !== step)) return true;
      const change = step && {
        ...this.moveTo(draft.text, amends && before !== text),
        pending: this.after(step),
        lastMade: { typing: step.typing, before, after: draft.text },
      };
      this.set({ ...change, draft, outage: undefined });
      if (step) this.waiting.get(step)?.(true);
      return true;
    } catch (error) {
      if (isOutage(error)) {
        this.set({ outage: error });
        return false;
      }
      const rest = this.state.get().pending.filter((each) => each !== step);
      this.set({ error, pending: rest, outage: undefined });
      if (step) this.waiting.get(step)?.(false);
      return step !== undefined;
    }
  }

  /** The steps that remain once the first is made. */
  private after(made: Step): Step[] {
    if (this.lastAsked) this.lastAsked.step = readdressed(this.lastAsked.step, made);
    return this.state
      .get()
      .pending.slice(1)
      .map((step) => {
        const moved = readdressed(step, made);
        const done = this.waiting.get(step);
        if (done) this.waiting.set(moved, done);
        return moved;
      });
  }

  private moveTo(next: string, isSameStep: boolean): Partial<EditorState> {
    const { text, past, saved } = this.state.get();
    if (next === text) return {};
    const most = Math.min(MOST_STEPS, Math.ceil(MOST_REMEMBERED / (text.length + 1)));
    const steps = isSameStep && text !== saved.text ? past : [...past, text];
    return {
      text: next,
      past: steps.slice(-most, steps.at(-1) === next ? -1 : undefined),
      future: [],
    };
  }

  private async travel(from: "past" | "future", to: "past" | "future") {
    if (this.state.get().pending.length > 0 && !(await this.settled())) return;
    const state = this.state.get();
    const text = state[from].at(-1);
    if (text === undefined) return;
    this.commit();
    const history = { [from]: state[from].slice(0, -1), [to]: [...state[to], state.text] };
    this.set({ text, ...history, error: undefined });
    this.work();
  }
}

/** A server that is down, stopping or restarted with a new token has refused nothing. */
const isOutage = (error: unknown): error is ApiError =>
  error instanceof ApiError &&
  (error.status === 401 || (error.isTransient && error.status !== 500));
