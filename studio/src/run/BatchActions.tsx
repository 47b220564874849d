import { Download } from "lucide-react";
import { useState } from "react";
import { api, call, download, refresh, useAction } from "../api";
import { Button, Dialog, ErrorNotice } from "../ui";
import { counted } from "../ui/format";
import { type Caps, CapsFields } from "./Caps";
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

function Cancel({ batch, onClose }: Asked) {
  const cancel = useAction(async () => {
    await call(
      api.POST("/api/batches/{batch_id}/cancel", {
        params: { path: { batch_id: batch.batch_id } },
      }),
    );
    await refresh("/api/batches");
    onClose();
  });
  return (
    <Dialog title="Cancel this batch?" onClose={onClose}>
      <p>What has been done stays done. A cancelled row cannot be resumed.</p>
      <ErrorNotice error={cancel.error} />
      <div className="row">
        <Button kind="danger" busy={cancel.busy} onClick={cancel.run}>
          Cancel {counted(batch.rows - rowsEnded(batch), "row")}
        </Button>
        <Button onClick={onClose}>Keep them</Button>
      </div>
    </Dialog>
  );
}

function Resume({ batch, onClose }: Asked) {
  const isInterrupted = batch.status === "interrupted";
  const [failed, setFailed] = useState(!isInterrupted);
  const [caps, setCaps] = useState<Caps>({});
  const resume = useAction(async () => {
    const params = { path: { batch_id: batch.batch_id } };
    await call(api.POST("/api/batches/{batch_id}/resume", { params, body: { failed, ...caps } }));
    await refresh("/api/batches");
    onClose();
  });
  return (
    <Dialog title="Carry on with this batch" onClose={onClose}>
      <form
        className="stack"
        onSubmit={(event) => {
          event.preventDefault();
          void resume.run();
        }}
      >
        <p>
          No finished step is repeated. A row that could not be read must be mended in the file.
        </p>
        {isInterrupted && batch.counts.failed > 0 && (
          <label className="run-again">
            <input
              type="checkbox"
              checked={failed}
              onChange={(event) => setFailed(event.target.checked)}
            />
            Also retry the rows that failed
          </label>
        )}
        <CapsFields of="batch" caps={caps} onChange={setCaps} />
        <ErrorNotice error={resume.error} />
        <div className="row">
          <Button type="submit" kind="primary" busy={resume.busy}>
            Carry on
          </Button>
        </div>
      </form>
    </Dialog>
  );
}
