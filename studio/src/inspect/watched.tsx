import "./inspect.css";
import { useEffect } from "react";
import { Link } from "wouter";
import { refresh, type Schemas, useApi } from "../api";
import { Notice, Ticked } from "../ui";
import { stepAddress } from "../ui/address";
import { counted } from "../ui/format";
import { Doubts } from "./Doubts";

type Run = Schemas["Run"];
type Progress = Schemas["Progress"];

/** A run that has failed may be resumed from elsewhere, so only the final states are left alone. */
const POLL_MS: Record<string, number> = { running: 500, completed: 0, repeat: 0, cancelled: 0 };
const SLOW_POLL_MS = 3000;
const pollOf = (progress?: Progress) => POLL_MS[progress?.status ?? "running"] ?? SLOW_POLL_MS;

export function useWatchedRun(runId: string | null) {
  const params = runId === null ? null : { path: { run_id: runId } };
  const watched = useApi("/api/runs/{run_id}/progress", params, {
    refreshInterval: pollOf,
    dedupingInterval: 0,
  });
  const { status, seq } = watched.data ?? {};
  // The run itself holds its whole input, so it is fetched less often.
  const fetched = useApi("/api/runs/{run_id}", params, {
    refreshInterval: status === "running" ? SLOW_POLL_MS : 0,
  });
  const { mutate } = fetched;
  const settledAt = status === "running" ? status : status && `${status} ${seq}`;
  useEffect(() => void (settledAt && mutate()), [settledAt, mutate]);
  useEffect(() => void (status && seq && refresh("/api/runs/{run_id}/step")), [status, seq]);
  return { run: fetched.data, progress: watched.data, error: fetched.error ?? watched.error };
}

/** What has stopped the run, and what a person can do about it. */
export function Standing({ run, progress }: { run: Run; progress: Progress }) {
  const { open_questions, first_question, doubts, waits } = progress;
  const review = (
    <Link className="button small" href={`/review/${first_question}`}>
      Review
    </Link>
  );
  const show = run.error_step && (
    <Link className="button small" href={stepAddress(run.run_id, run.error_step)}>
      Show the step
    </Link>
  );
  const error = run.status === "in_doubt" || run.status === "cancelled" ? null : run.error;
  return (
    <>
      <Doubts runId={run.run_id} doubts={doubts} />
      {open_questions > 0 && (
        <Notice tone="warn" action={review}>
          Waiting for a person to answer {counted(open_questions, "question")}.
        </Notice>
      )}
      {waits.map(({ step, text, problems }) => (
        <Notice key={step} tone="warn">
          {[`${step} ${text}`, ...problems].join(". ")}.
        </Notice>
      ))}
      {run.repeat_of && (
        <Notice>
          {run.status === "repeat"
            ? "Nothing was done: this repeats "
            : "A call was not made again after "}
          <Link href={`/runs/${run.repeat_of}`}>{run.repeat_of}</Link>.
        </Notice>
      )}
      {run.status === "interrupted" && (
        <Notice tone="warn">No process is running this. Resume it to carry on.</Notice>
      )}
      {error && (
        <Notice tone={run.is_unsure ? "warn" : "bad"} action={show}>
          <p>
            <Ticked text={error} />
          </p>
        </Notice>
      )}
    </>
  );
}
