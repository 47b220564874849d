import { Ban, GitFork, History, Play, Repeat } from "lucide-react";
import { useState } from "react";
import { useLocation } from "wouter";
import { api, call, type Schemas, useAction, useSendOnce } from "../api";
import { type Caps, CapsForm, hasCap } from "../run/Caps";
import { ActionDialog, Button, Dialog, ErrorNotice, Notice } from "../ui";
import { Fork, WorkflowField } from "./Fork";

type Run = Schemas["Run"];
type Opened = { run: Run; progress: Schemas["Progress"]; onClose: () => void };

const DIALOGS = { Replay, Fork, Again, Resume, Cancel };
const ENDED = ["completed", "repeat", "failed", "cancelled"];

const paramsOf = (run: Run) => ({ path: { run_id: run.run_id } });

export const isCappedByBatch = (run: Run) => run.state === "capped" && run.batch_id !== null;

export function Actions({ run, progress }: Omit<Opened, "onClose">) {
  // A dialog acts on the run as it was when the dialog opened, whatever has been fetched since.
  const [opened, setOpened] = useState<{ name: keyof typeof DIALOGS; run: Run }>();
  const open = (name: keyof typeof DIALOGS) => setOpened({ name, run });
  const Chosen = opened && DIALOGS[opened.name];
  const isOwnWork = !progress.taken_over_by;
  return (
    <>
      {run.status !== "running" && (
        <>
          <Button icon={History} onClick={() => open("Replay")}>
            Replay
          </Button>
          <Button icon={GitFork} onClick={() => open("Fork")}>
            Fork
          </Button>
        </>
      )}
      {isOwnWork && run.repeat_of && ENDED.includes(run.status) && (
        <Button icon={Repeat} onClick={() => open("Again")}>
          Make the calls
        </Button>
      )}
      {isOwnWork && run.can_resume && !isCappedByBatch(run) && (
        <Button kind="primary" icon={Play} onClick={() => open("Resume")}>
          Resume
        </Button>
      )}
      {!ENDED.includes(run.status) && (
        <Button kind="danger" icon={Ban} onClick={() => open("Cancel")}>
          Cancel
        </Button>
      )}
      {Chosen && (
        <Chosen run={opened.run} progress={progress} onClose={() => setOpened(undefined)} />
      )}
    </>
  );
}

function Replay({ run, onClose }: Opened) {
  const [workflow, setWorkflow] = useState<string>();
  const [matches, setMatches] = useState(false);
  const replay = useAction(async () => {
    setMatches(false);
    await call(
      api.POST("/api/runs/{run_id}/replay", { params: paramsOf(run), body: { workflow } }),
    );
    setMatches(true);
  });
  const choose = (next: string | undefined) => {
    setWorkflow(next);
    setMatches(false);
    replay.clear();
  };
  return (
    <Dialog title="Replay this run" onClose={onClose}>
      <p>
        It is run again from the journal alone, and the first step that differs is named. No model
        or tool is called, and nothing is stored.
      </p>
      <WorkflowField value={workflow} onChange={choose} />
      {matches && <Notice tone="good">The replay matches at every step.</Notice>}
      <ErrorNotice error={replay.error} />
      <div className="row ending">
        <Button kind="primary" busy={replay.busy} onClick={() => replay.run()}>
          Replay
        </Button>
      </div>
    </Dialog>
  );
}

function Again({ run, onClose }: Opened) {
  const [, navigate] = useLocation();
  const once = useSendOnce();
  const act = async () => {
    const body = { version: run.version };
    const made = await once(["again", run.run_id], (header) =>
      call(api.POST("/api/runs/{run_id}/again", { params: { ...paramsOf(run), header }, body })),
    );
    navigate(`/runs/${made.run_id}`);
  };
  return (
    <ActionDialog
      title="Make these calls again?"
      verb="Make them again"
      isGrave
      act={act}
      onClose={onClose}
    >
      <p>
        An earlier run made the same calls, so this one held them back. A new run makes them a
        second time, and takes this one's place.
      </p>
    </ActionDialog>
  );
}

function Resume({ run, onClose }: Opened) {
  const [caps, setCaps] = useState<Caps>({});
  const failed = run.status === "failed";
  const body = { failed, ...caps, version: run.version };
  const needsCap = run.state === "capped" || run.state === "over_budget";
  return (
    <ActionDialog
      title="Resume this run"
      verb="Resume"
      disabled={needsCap && !hasCap(caps)}
      act={() => call(api.POST("/api/runs/{run_id}/resume", { params: paramsOf(run), body }))}
      onClose={onClose}
    >
      <p>
        {failed && !needsCap
          ? "The steps that failed are tried afresh."
          : "It carries on where it stopped."}{" "}
        Finished steps are kept. Models and tools are called for the rest.
      </p>
      {needsCap && <CapsForm caps={caps} now={run} onChange={setCaps} />}
    </ActionDialog>
  );
}

function Cancel({ run, progress, onClose }: Opened) {
  return (
    <ActionDialog
      title="Cancel this run?"
      verb="Cancel the run"
      isGrave
      act={() =>
        call(
          api.POST("/api/runs/{run_id}/cancel", {
            params: paramsOf(run),
            body: { version: run.version },
          }),
        )
      }
      onClose={onClose}
    >
      <p>
        Nothing new is started, and its open questions are closed. What its tools have done stays
        done. A cancelled run cannot be resumed.
      </p>
      {progress.doubts.length > 0 && (
        <Notice tone="warn">Cancelling does not settle the call that may have acted.</Notice>
      )}
    </ActionDialog>
  );
}
