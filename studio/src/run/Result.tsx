import { Download, ListTree } from "lucide-react";
import { useEffect, useRef } from "react";
import { Link } from "wouter";
import { download, type Schemas, useAction } from "../api";
import { Shown } from "../inspect/values";
import { Standing } from "../inspect/watched";
import { Button, Card, ErrorNotice, StateBadge } from "../ui";
import { cost, counted, duration } from "../ui/format";

export function Result({ run, progress }: { run: Schemas["Run"]; progress: Schemas["Progress"] }) {
  const { run_id, status } = run;
  const saving = useAction(() => download(`/api/runs/${run_id}`, `${run_id}.json`));
  const summary = useRef<HTMLSpanElement>(null);
  // A long form would hide that anything has happened.
  useEffect(() => void (run_id && summary.current?.scrollIntoView({ block: "nearest" })), [run_id]);

  const figures = [
    status !== "running" && duration(Math.max(progress.latest_at - progress.began_at, 0)),
    counted(run.model_calls, "model call"),
    `cost ${cost(run)}`,
  ];
  const actions = (
    <>
      {status === "completed" && (
        <Button small icon={Download} busy={saving.busy} onClick={saving.run}>
          Download
        </Button>
      )}
      <Link className="button small" href={`/runs/${run_id}`}>
        <ListTree /> Inspect
      </Link>
    </>
  );
  return (
    <Card title="Result" actions={actions}>
      <span className="row" ref={summary}>
        <span role="status">
          <StateBadge of={run} />
        </span>
        <span className="muted small">{figures.filter(Boolean).join(" · ")}</span>
      </span>
      <Standing run={run} progress={progress} />
      {status === "completed" && <Shown value={run.output} />}
      <ErrorNotice error={saving.error} />
    </Card>
  );
}
