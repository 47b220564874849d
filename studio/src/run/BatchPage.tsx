import "./run.css";
import { useEffect } from "react";
import { Link, useParams } from "wouter";
import { ApiError, useApi } from "../api";
import {
  Badge,
  Card,
  ErrorNotice,
  Loaded,
  Notice,
  Page,
  RunBadge,
  StatusBadge,
  Ticked,
} from "../ui";
import { count, counted, dateTime, dollars } from "../ui/format";
import { BatchActions, Downloads } from "./BatchActions";
import { Warnings } from "./FilePreview";
import { type Batch, PARTS, ProgressBar, rowsEnded } from "./progress";
import { UnsureRows } from "./UnsureRows";

const pollingInterval = (latest?: Batch) => (latest?.status === "running" ? 700 : 4000);

export default function BatchPage() {
  const { batchId = "" } = useParams();
  const query = useApi(
    "/api/batches/{batch_id}",
    { path: { batch_id: batchId } },
    { refreshInterval: (latest) => pollingInterval(latest) },
  );
  const batch = query.data;
  const subtitle = batch && (
    <span className="row">
      <StatusBadge status={batch.status} />
      {batch.workflow} · {dateTime(batch.started_at)}
    </span>
  );
  return (
    <Page
      title={batch?.source ?? "Batch"}
      subtitle={subtitle}
      actions={batch && <BatchActions batch={batch} />}
    >
      <Loaded query={query}>{(found) => <Standing batch={found} />}</Loaded>
    </Page>
  );
}

const runsOf = (batch: Batch, status = "") =>
  `/runs?${new URLSearchParams({ batch: batch.batch_id, status })}`;

function Standing({ batch }: { batch: Batch }) {
  const { counts, error } = batch;
  const review = (
    <Link className="button small" href="/review">
      Review
    </Link>
  );
  const stopped = error && new ApiError(422, error);
  return (
    <>
      <ErrorNotice error={stopped} />
      {batch.status === "interrupted" && !error && (
        <Notice tone="warn">Nothing is running this batch. Resume it to carry on.</Notice>
      )}
      {counts.waiting > 0 && (
        <Notice tone="warn" action={review}>
          Waiting for a person, an event or a time: {counted(counts.waiting, "row")}.
        </Notice>
      )}
      <UnsureRows batch={batch} />
      <Warnings warnings={batch.warnings} />
      <Card
        title={`${count(rowsEnded(batch))} of ${counted(batch.rows, "row")} ended`}
        actions={
          <span className="muted">
            {counted(batch.tokens, "token")} · cost {dollars(batch.cost_usd)}
          </span>
        }
      >
        <ProgressBar batch={batch} />
        <div className="row">
          {PARTS.filter(({ status }) => counts[status] > 0).map(({ status, label, tone }) => (
            <Link key={status} href={runsOf(batch, status)}>
              <Badge tone={tone}>
                {count(counts[status])} {label.toLowerCase()}
              </Badge>
            </Link>
          ))}
          {counts.not_started > 0 && <Badge>{count(counts.not_started)} not started</Badge>}
        </div>
        <Downloads batch={batch} />
      </Card>
      <LatestRows batch={batch} />
    </>
  );
}

function LatestRows({ batch }: { batch: Batch }) {
  const { data, mutate } = useApi("/api/runs", { query: { batch: batch.batch_id, limit: 15 } });
  const progress = JSON.stringify(batch.counts);
  useEffect(() => void (progress && mutate()), [progress, mutate]);
  if (!data?.items.length) return null;
  return (
    <Card title="Latest rows" flush actions={<Link href={runsOf(batch)}>See all</Link>}>
      <div className="scroll">
        <table className="batch-rows">
          <thead>
            <tr>
              <th>Status</th>
              <th>Input</th>
              <th>Result</th>
            </tr>
          </thead>
          <tbody>
            {data.items.map((run) => (
              <tr key={run.run_id}>
                <td>
                  <RunBadge run={run} />
                </td>
                <td className="truncate">
                  <Link href={`/runs/${run.run_id}`}>{run.input_preview || "No input"}</Link>
                </td>
                <td className={run.error ? undefined : "truncate"}>
                  {run.error ? <Ticked text={run.error} /> : run.output_preview}
                </td>
              </tr>
            ))}
          </tbody>
        </table>
      </div>
    </Card>
  );
}
