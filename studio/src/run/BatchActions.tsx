import { Download } from "lucide-react";
import { useState } from "react";
import { api, call, download, useAction } from "../api";
import { ActionDialog, Button, ErrorNotice, Tick } from "../ui";
import { counted } from "../ui/format";
import { type Caps, FoldedCaps } from "./Caps";
import { type Batch, rowsEnded } from "./progress";

const FORMATS = { xlsx: "Excel", csv: "CSV", jsonl: "JSON Lines" };

export function Downloads({ batch }: { batch: Batch }) {
  const stem = batch.source.replace(/\.[^.]*$/, "");
  const saving = useAction((format: string) =>
    download(
      `/api/batches/${batch.batch_id}/results?format=${format}`,
      `${stem}-results.${format}`,
    ),
  );
  return (
    <>
      <div className="row">
        <span className="muted">
          {batch.status === "finished" ? "Download the results:" : "Download the results so far:"}
        </span>
        {Object.entries(FORMATS).map(([format, name]) => (
          <Button
            key={format}
            icon={Download}
            disabled={saving.busy}
            onClick={() => saving.run(format)}
          >
            {name}
          </Button>
        ))}
        {saving.busy && <span className="spinner" />}
      </div>
      <ErrorNotice error={saving.error} />
    </>
  );
}

export function BatchActions({ batch }: { batch: Batch }) {
  const [asking, ask] = useState<"cancel" | "resume">();
  const left = batch.rows - rowsEnded(batch);
  const canResume =
    batch.status === "interrupted" || (batch.status !== "running" && batch.counts.failed > 0);
  const dialog = { batch, onClose: () => ask(undefined) };
  return (
    <>
      {canResume && (
        <Button onClick={() => ask("resume")}>
          {batch.status === "interrupted" ? "Resume" : "Retry failed rows"}
        </Button>
      )}
      {left > 0 && (
        <Button kind="danger" onClick={() => ask("cancel")}>
          Cancel the batch
        </Button>
      )}
      {asking === "cancel" && <Cancel {...dialog} />}
      {asking === "resume" && <Resume {...dialog} />}
    </>
  );
}

type Asked = { batch: Batch; onClose: () => void };

const paramsOf = ({ batch_id }: Batch) => ({ path: { batch_id } });

function Cancel({ batch, onClose }: Asked) {
  return (
    <ActionDialog
      title="Cancel this batch?"
      verb={`Cancel ${counted(batch.rows - rowsEnded(batch), "row")}`}
      isGrave
      act={() => call(api.POST("/api/batches/{batch_id}/cancel", { params: paramsOf(batch) }))}
      onClose={onClose}
    >
      <p>What has been done stays done. A cancelled row cannot be resumed.</p>
    </ActionDialog>
  );
}

function Resume({ batch, onClose }: Asked) {
  const isInterrupted = batch.status === "interrupted";
  const [failed, setFailed] = useState(!isInterrupted);
  const [caps, setCaps] = useState<Caps>({});
  const request = { params: paramsOf(batch), body: { failed, ...caps } };
  return (
    <ActionDialog
      title="Carry on with this batch"
      verb="Carry on"
      act={() => call(api.POST("/api/batches/{batch_id}/resume", request))}
      onClose={onClose}
    >
      <p>No finished step is repeated. A row that could not be read must be mended in the file.</p>
      {isInterrupted && batch.counts.failed > 0 && (
        <Tick label="Also retry the rows that failed" checked={failed} onChange={setFailed} />
      )}
      <FoldedCaps of="batch" caps={caps} onChange={setCaps} />
    </ActionDialog>
  );
}
