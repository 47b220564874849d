import "./inspect.css";
import { Link, useParams } from "wouter";
import type { Schemas } from "../api";
import { LiveTokens } from "../run/LiveTokens";
import { Card, ErrorNotice, Loading, Page, StateBadge } from "../ui";
import { useAddress } from "../ui/address";
import { cost, count, dateTime, duration } from "../ui/format";
import { Actions } from "./Actions";
import { LiveGraph } from "./LiveGraph";
import { StepPanel } from "./StepPanel";
import { Timeline } from "./Timeline";
import { Figures, Shown } from "./values";
import { Standing, useWatchedRun } from "./watched";

type Progress = Schemas["Progress"];

export default function RunPage() {
  const { runId = "" } = useParams();
  return <Inspected key={runId} runId={runId} />;
}

function Inspected({ runId }: { runId: string }) {
  const { run, progress, error } = useWatchedRun(runId);
  if (!run || !progress) {
    return <Page title="Run">{error ? <ErrorNotice error={error} /> : <Loading />}</Page>;
  }
  const subtitle = (
    <span className="row">
      <StateBadge of={run} />
      <span className="mono">{run.run_id}</span>
      <span>{dateTime(run.started_at)}</span>
      {run.batch_id && <Link href={`/batches/${run.batch_id}`}>Part of a batch</Link>}
      {run.forked_from && <Link href={`/runs/${run.forked_from}`}>Forked from another run</Link>}
    </span>
  );
  return (
    <Page title={run.workflow} subtitle={subtitle} actions={<Actions {...{ run, progress }} />}>
      <Standing run={run} progress={progress} />
      <Figures
        of={{
          Time: duration(Math.max(progress.latest_at - progress.began_at, 0)),
          Cost: cost(run),
          "Model calls": count(run.model_calls),
          Tokens: count(run.tokens),
          Repairs: count(run.repairs),
          Escalations: count(run.escalations),
        }}
      />
      <div className="inspect-pair">
        <Card title="Input">
          <Shown value={run.input} />
        </Card>
        {(run.status === "completed" || (run.status === "repeat" && run.output != null)) && (
          <Card title="Output">
            <Shown value={run.output} />
          </Card>
        )}
        {run.candidate != null && (
          <Card title="Last candidate">
            <Shown value={run.candidate} />
          </Card>
        )}
      </div>
      <Steps runId={run.run_id} progress={progress} />
    </Page>
  );
}

function Steps({ runId, progress }: { runId: string; progress: Progress }) {
  const [read, change] = useAddress();
  const [step, node] = [read("step"), read("node")];
  // A node inside a body has a step in each item, so it is those that are listed.
  const pick = (path?: string | null) =>
    change(path?.includes("/") ? { node: path, step: "" } : { node: "", step: path ?? "" }, true);
  return (
    <>
      <Card flush className="inspect-graph">
        <LiveGraph
          runId={runId}
          progress={progress}
          selected={step?.replace(/\[\d*\]/g, "") ?? node}
          onSelect={pick}
        />
      </Card>
      <LiveTokens runId={runId} isLive={progress.status === "running"} />
      <div className="inspect-pair inspect-steps">
        <Timeline runId={runId} progress={progress} />
        <StepPanel key={step} runId={runId} path={step} />
      </div>
    </>
  );
}
