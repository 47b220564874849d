import "./run.css";
import { useEffect, useState } from "react";
import { Link, useParams } from "wouter";
import { ApiError, useApi } from "../api";
import { Badge, Card, ErrorNotice, Loaded, Page, StateBadge, Ticked, TONES } from "../ui";
import { cost, count, counted, dateTime } from "../ui/format";
import { type Action, type Asking, BatchDialog, CancelButton, Downloads } from "./BatchActions";
import { capsInWords } from "./Caps";
import { Warnings } from "./FilePreview";
import { Findings, runsOf } from "./Findings";
import { type Batch, ProgressBar, rowsEnded } from "./progress";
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
  const [asking, setAsking] = useState<Asking>();
  const ask = (action: Action) => setAsking(batch && { action, batch });
  const subtitle = batch && (
    <span className="row">
      <StateBadge of={batch} />
      {batch.workflow} · {dateTime(batch.started_at)}
    </span>
  );
  return (
    <Page
      title={batch?.source ?? "Batch"}
      subtitle={subtitle}
      actions={batch && <CancelButton batch={batch} ask={ask} />}
    >
      <Loaded query={query}>{(found) => <Standing batch={found} ask={ask} />}</Loaded>
      {asking && <BatchDialog {...asking} onClose={() => setAsking(undefined)} />}
    </Page>
  );
}

function Standing({ batch, ask }: { batch: Batch; ask: (action: Action) => void }) {
  const cap = capsInWords(batch);
  return (
    <>
      <ErrorNotice error={batch.error && new ApiError(422, batch.error)} />
      <Findings batch={batch} ask={ask} />
      <UnsureRows batch={batch} />
      <Warnings warnings={batch.warnings} />
      <Card
        title={`${count(rowsEnded(batch))} of ${counted(batch.rows, "row")} ended`}
        actions={
          <span className="muted">
            {counted(batch.tokens, "token")} · cost {cost(batch)}
            {cap && ` · capped at ${cap}`}
          </span>
        }
      >
        <ProgressBar batch={batch} />
        <div className="row">
          {batch.findings.toReversed().map(({ state, label, rows }) => {
            const badge = (
              <Badge key={label} tone={TONES[state]}>
                {count(rows)} {label}
              </Badge>
            );
            if (state === "not_started") return badge;
            return (
              <Link key={label} href={runsOf(batch, state)}>
                {badge}
              </Link>
            );
          })}
        </div>
        <Downloads batch={batch} />
      </Card>
      <LatestRows batch={batch} />
    </>
  );
}

function LatestRows({ batch }: { batch: Batch }) {
  const { data, mutate } = useApi("/api/runs", { query: { batch: batch.batch_id, limit: 15 } });
  const progress = JSON.stringify([batch.version, batch.findings]);
  useEffect(() => void (progress && mutate()), [progress, mutate]);
  if (!data?.items.length) return null;
  return (
    <Card title="Latest rows" flush actions={<Link href={runsOf(batch)}>See all</Link>}>
      <div className="scroll">
        <table className="batch-rows stacked">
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
                  <StateBadge of={run} />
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
