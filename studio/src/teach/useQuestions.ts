import { useEffect, useEffectEvent, useRef, useState } from "react";
import { ApiError, api, call, type Schemas } from "../api";
import { explainPress, stopTyping } from "../ui/keys";
import {
  addLabel,
  given,
  pathOf,
  putAnswer,
  type Question,
  reload,
  type Teaching,
} from "./teaching";

/** Nobody reads a row this fast, so an earlier press is a doubled one, meant for the last row. */
const READING_MS = 300;

const teacher = Math.random().toString(36).slice(2);

/** The labels are those of when the row was shown, so that nobody else's edit moves a key. */
export type Shown = { question: Question; labels: Schemas["TaughtLabel"][]; at: number };

/** The row on show, and what can be done with it. One thing is done at a time. */
export function useQuestions(teaching: Teaching, onlySample: boolean) {
  const [shown, setShown] = useState<Shown | null>();
  const [isBusy, setBusy] = useState(false);
  const [error, setError] = useState<unknown>();
  const [note, setNote] = useState("");
  const [skipped, setSkipped] = useState<string[]>([]);
  const state = useRef({ isBusy: false, unconfirmed: "" }).current;
  const last = given.useValue().findLast((each) => each.name === teaching.name);

  async function act(job: () => Promise<void>) {
    if (state.isBusy) return;
    state.isBusy = true;
    setBusy(true);
    setError(undefined);
    await job().catch(setError);
    state.isBusy = false;
    setBusy(false);
  }

  async function show(pending: Question | Promise<Question | null>) {
    try {
      const params = pathOf(teaching);
      const [question, { labels }] = await Promise.all([
        pending,
        call(api.GET("/api/teach/{name}", { params })),
      ]);
      setShown(question && { question, labels, at: performance.now() });
      void reload();
    } catch (failure) {
      setShown(undefined);
      throw failure;
    }
  }

  async function next(without: string[]) {
    const body = { teacher, skipped: without, only_sample: onlySample };
    const asking = call(api.POST("/api/teach/{name}/next", { params: pathOf(teaching), body }));
    setSkipped(without);
    await show(asking.then((reply) => reply.question));
  }

  async function save(question: Question, label: string) {
    try {
      const isChanged = await putAnswer(teaching, question.row, { label, was: null });
      // An answer that was there already is somebody else's, unless our reply was lost.
      if (isChanged || state.unconfirmed === question.row) {
        given.set([...given.get(), { name: teaching.name, question, label }]);
      }
      setNote(`Saved as “${label}”.`);
    } catch (failure) {
      const code = failure instanceof ApiError ? failure.code : "";
      setNote("");
      if (code === "unreachable") state.unconfirmed = question.row;
      if (code === "superseded") await show(question);
      if (code !== "answer_recorded") throw failure;
      setNote(`Not saved: ${(failure as ApiError).message}.`);
    }
    await next(skipped);
  }

  const onceRead = (job: (question: Question) => Promise<void>) => {
    if (!shown) return;
    if (performance.now() - shown.at < READING_MS) {
      return explainPress("Not answered: this row has only just appeared.");
    }
    stopTyping();
    void act(() => job(shown.question));
  };

  const begin = useEffectEvent(() => void act(() => next([])));
  useEffect(() => begin(), []);

  return {
    shown,
    isBusy,
    error,
    note,
    skipped: skipped.length,
    canUndo: Boolean(last),
    retry: () => act(() => next(skipped)),
    unskip: () => act(() => next([])),
    answer: (label: string, isNew = false) =>
      onceRead(async (question) => {
        if (isNew) await addLabel(teaching, label);
        await save(question, label);
      }),
    skip: () =>
      onceRead(async ({ row }) => {
        setNote("Skipped.");
        await next([...skipped, row]);
      }),
    undo: () =>
      act(async () => {
        if (!last) return;
        const forget = () => given.set(given.get().filter((each) => each !== last));
        await putAnswer(teaching, last.question.row, { label: null, was: last.label }).catch(
          (failure) => {
            if (failure.code === "answer_recorded") forget();
            throw failure;
          },
        );
        forget();
        setNote(`Took back “${last.label}”.`);
        await show(last.question);
      }),
  };
}
