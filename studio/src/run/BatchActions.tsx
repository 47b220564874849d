import { Download } from "lucide-react";
import { type ReactNode, useState } from "react";
import { api, call, download, useAction } from "../api";
import { ActionDialog, Button, ErrorNotice, refreshRuns } from "../ui";
import { counted } from "../ui/format";
import { type Caps, CapsForm, FoldedCaps, hasCap } from "./Caps";
import { type Batch, rowsEnded, rowsLeft } from "./progress";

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
          {rowsEnded(batch) === batch.rows
            ? "Download the results:"
            : "Download the results so far:"}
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

const paramsOf = ({ batch_id }: Batch) => ({ path: { batch_id } });

function resume(batch: Batch, choices: Caps & { failed?: boolean; cancelled?: boolean }) {
  const body = { ...choices, version: batch.version };
  return call(api.POST("/api/batches/{batch_id}/resume", { params: paramsOf(batch), body }));
}

const DIALOGS = { Cancel, Resume, Retry, RunCancelled };

export type Action = keyof typeof DIALOGS;
/** A dialog acts on the batch as it was when the dialog opened, whatever has been fetched since. */
export type Asking = { action: Action; batch: Batch };

type Asked = { batch: Batch; onClose: () => void };

export function BatchDialog({ action, ...asked }: Asking & Asked) {
  const Chosen = DIALOGS[action];
  return <Chosen {...asked} />;
}

export function CancelButton({ batch, ask }: { batch: Batch; ask: (action: Action) => void }) {
  if (rowsLeft(batch) === 0) return null;
  return (
    <Button kind="danger" onClick={() => ask("Cancel")}>
      Cancel the batch
    </Button>
  );
}

export function RaiseCap({ batch }: { batch: Batch }) {
  const [caps, setCaps] = useState<Caps>({});
  const raising = useAction(() => resume(batch, caps).finally(refreshRuns));
  return (
    <form
      className="stack tight"
      onSubmit={(event) => {
        event.preventDefault();
        if (!raising.busy) void raising.run();
      }}
    >
      <CapsForm caps={caps} now={batch} onChange={setCaps} />
      <ErrorNotice error={raising.error} />
      <div className="row">
        <Button type="submit" kind="primary" busy={raising.busy} disabled={!hasCap(caps)}>
          Resume
        </Button>
      </div>
    </form>
  );
}

function Cancel({ batch, onClose }: Asked) {
  const request = { params: paramsOf(batch), body: { version: batch.version } };
  return (
    <ActionDialog
      title="Cancel this batch?"
      verb={`Cancel ${counted(rowsLeft(batch), "row")}`}
      isGrave
      act={() => call(api.POST("/api/batches/{batch_id}/cancel", request))}
      onClose={onClose}
    >
      <p>
        Nothing new is started. Calls that are under way finish, and what has been done stays done.
        Each row will say whether it acted.
      </p>
    </ActionDialog>
  );
}

function Resume(props: Asked) {
  return (
    <CarryOn {...props} title="Carry on with this batch" verb="Carry on">
      No finished step is repeated.
    </CarryOn>
  );
}

function Retry(props: Asked) {
  return (
    <CarryOn {...props} title="Retry the failed rows" verb="Retry" failed>
      Each is tried again from the step that failed, and no finished step is repeated. A row that
      could not be read must be mended in the file.
    </CarryOn>
  );
}

function RunCancelled(props: Asked) {
  const verb = `Run ${counted(props.batch.counts.cancelled, "row")}`;
  return (
    <CarryOn {...props} title="Run the cancelled rows?" verb={verb} cancelled>
      Each goes on from where it stopped, and makes the calls that it had not made. No call is made
      twice, and one that may have acted is in doubt again.
    </CarryOn>
  );
}

function CarryOn(
  props: Asked & { title: string; verb: string; children: ReactNode } & {
    failed?: boolean;
    cancelled?: boolean;
  },
) {
  const { batch, failed, cancelled, children, ...dialog } = props;
  const [caps, setCaps] = useState<Caps>({});
  return (
    <ActionDialog {...dialog} act={() => resume(batch, { failed, cancelled, ...caps })}>
      <p>{children}</p>
      <FoldedCaps of="batch" caps={caps} now={batch} onChange={setCaps} />
    </ActionDialog>
  );
}
