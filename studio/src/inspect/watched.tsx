import "./inspect.css";
import { useEffect } from "react";
import { Link, useRoute } from "wouter";
import { refresh, type Schemas, useApi } from "../api";
import { Notice, Ticked, TONES } from "../ui";
import { stepAddress } from "../ui/address";
import { counted } from "../ui/format";
import { isCappedByBatch } from "./Actions";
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

/** The statuses that a notice of their own tells of, or that need none. */
const TOLD_ELSEWHERE = ["running", "completed", "repeat", "in_doubt", "waiting"];

/** What has stopped the run, and what a person can do about it. */
export function Standing({ run, progress }: { run: Run; progress: Progress }) {
  const { open_questions, first_question, doubts, waits, taken_over_by } = progress;
  const review = (
    <Link className="button small" href={`/review/${first_question}`}>
      Review
    </Link>
  );
  return (
    <>
      <Doubts run={run} doubts={doubts} />
      {open_questions > 0 && (
        <Notice tone="warn" action={review}>
          Waiting for a person to answer {counted(open_questions, "question")}.
        </Notice>
      )}
      {waits.map(({ step, text, problems }) => (
        <Notice key={step} tone={problems.length ? "warn" : "accent"}>
          <Ticked text={`${[`\`${step}\` ${text}`, ...problems].join(". ")}.`} />{" "}
          {run.state.startsWith("waiting_for") && run.next_step}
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
      <TakenOver progress={progress} />
      {!TOLD_ELSEWHERE.includes(run.status) && (
        <Stopped run={taken_over_by ? { ...run, next_step: null, can_resume: false } : run} />
      )}
    </>
  );
}

/** Without it, a run that failed before paying would look as if the payment were still owed. */
export function TakenOver({ progress }: { progress: Progress }) {
  if (!progress.taken_over_by) return null;
  return (
    <Notice tone="warn">
      <Link href={`/runs/${progress.taken_over_by}`}>Another run</Link> has taken over this one's
      work, and may have made its calls.
    </Notice>
  );
}

function Stopped({ run }: { run: Run }) {
  const [isOnItsPage] = useRoute("/runs/:runId");
  const lead = isCappedByBatch(run)
    ? { href: `/batches/${run.batch_id}`, name: "Open its batch" }
    : run.can_resume && !isOnItsPage && !run.is_unsure
      ? { href: `/runs/${run.run_id}`, name: "Open the run" }
      : run.error_step && { href: stepAddress(run.run_id, run.error_step), name: "Show the step" };
  const action = lead && (
    <Link className="button small" href={lead.href}>
      {lead.name}
    </Link>
  );
  const error = run.state !== "cancelled" && run.error;
  return (
    <Notice tone={TONES[run.state]} action={action}>
      <p>
        <Ticked text={error || run.cause} />
      </p>
      {run.next_step && (
        <p>
          <strong>
            <Ticked text={run.next_step} />
          </strong>
        </p>
      )}
    </Notice>
  );
}
