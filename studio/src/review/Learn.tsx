import { useState } from "react";
import { api, call, refresh, type Schemas, useAction, useApi, useWorkflows } from "../api";
import { Button, Dialog, ErrorNotice, Field, Notice, refreshRuns, Ticked } from "../ui";
import { counted } from "../ui/format";

export function LearnButton({ name }: { name: string | undefined }) {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <Button onClick={() => setOpen(true)}>Learn from the answers</Button>
      {isOpen && (
        <Dialog title="Learn from the answers" onClose={() => setOpen(false)}>
          <div className="stack">
            <p>
              The corrections so far become examples, so that the workflow needs to ask less. To
              have it try a file's waiting rows again, use that batch's page.
            </p>
            <Learn name={name} verb="Learn" mayChoose />
          </div>
        </Dialog>
      )}
    </>
  );
}

/** Learns a workflow's answers. Only its main button goes on to run the unsure rows of `rerun`. */
export function Learn(props: {
  name: string | undefined;
  verb: string;
  /** Other workflows are offered too. */
  mayChoose?: boolean;
  rerun?: Schemas["Batch"];
}) {
  const { name, rerun } = props;
  const listed = useWorkflows();
  const files = listed.data?.filter((each) => props.mayChoose || each.name === name) ?? [];
  const named = files.filter((each) => each.name === name);
  const [chosen, choose] = useState<string>();
  const only = named.length === 1 ? named[0] : files.length === 1 ? files[0] : undefined;
  const workflow = chosen ?? only?.path ?? "";
  const [lesson, setLesson] = useState<Schemas["Lesson"]>();
  const slips = useApi("/api/workflows/slips", lesson ? { query: { path: workflow } } : null, {
    revalidateOnFocus: false,
  });

  const learning = useAction(async (relabel: string[]) => {
    setLesson(await call(api.POST("/api/workflows/learn", { body: { workflow, relabel } })));
    refresh("/api/workflows/slips");
    if (!rerun || relabel.length > 0) return;
    // Learning can take minutes, in which somebody may have cancelled the batch.
    const { batch_id, version } = rerun;
    const request = { params: { path: { batch_id } }, body: { workflow, version } };
    await call(api.POST("/api/batches/{batch_id}/unsure/run", request)).finally(refreshRuns);
  });
  const learn = (...relabel: string[]) => void (learning.busy || learning.run(relabel));

  if (listed.data && !files.length) {
    return <p className="muted">This project has no file of that workflow, so it cannot learn.</p>;
  }
  return (
    <div className="stack">
      {files.length > 1 && (
        <Field label="Workflow">
          {(control) => (
            <select
              {...control}
              value={workflow}
              onChange={(event) => {
                choose(event.target.value);
                setLesson(undefined);
              }}
            >
              <option value="" disabled>
                Choose…
              </option>
              {files.map(({ path }) => (
                <option key={path}>{path}</option>
              ))}
            </select>
          )}
        </Field>
      )}
      <div className="row">
        <Button busy={learning.busy} disabled={!workflow} onClick={() => learn()}>
          {props.verb}
        </Button>
        <span className="muted review-text" role="status">
          {lesson && !learning.busy && said(lesson)}
        </span>
      </div>
      <ErrorNotice error={learning.error ?? listed.error ?? slips.error} />
      {lesson?.problems.slice(0, 5).map((problem) => (
        <Notice key={problem} tone="warn">
          <Ticked text={problem} />
        </Notice>
      ))}
      {slips.data?.length ? (
        <Slips slips={slips.data} isBusy={learning.busy} relabel={learn} />
      ) : null}
    </div>
  );
}

const said = ({ added, files }: Schemas["Lesson"]) =>
  added
    ? `Learned ${counted(added, "answer")}, kept in ${files.join(", ")}.`
    : "There was no new answer to learn.";

function Slips(props: {
  slips: Schemas["ExampleSlip"][];
  isBusy: boolean;
  relabel: (id: string) => void;
}) {
  return (
    <section className="stack tight" aria-label="Likely slips">
      <h3>Likely slips</h3>
      <p className="small muted">
        The other examples contradict these. Change any that is a mistake, and leave the rest.
      </p>
      {props.slips.map(({ slip_id, text, label, likelier }) => (
        <div key={slip_id} className="row">
          <span className="grow" dir="auto" style={{ overflowWrap: "anywhere", flexBasis: "20ch" }}>
            “{text}” is labelled <strong>{label}</strong>
          </span>
          {/* The second click of a double one would meet the next slip. */}
          <Button
            disabled={props.isBusy}
            onClick={(event) => event.detail < 2 && props.relabel(slip_id)}
          >
            Change to {likelier}
          </Button>
        </div>
      ))}
    </section>
  );
}
