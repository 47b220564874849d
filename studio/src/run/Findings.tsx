import { Link } from "wouter";
import type { Schemas } from "../api";
import { Button, Notice, TONES } from "../ui";
import { counted } from "../ui/format";
import { type Action, RaiseCap } from "./BatchActions";
import type { Batch } from "./progress";

type State = Batch["state"];
type Props = { batch: Batch; ask: (action: Action) => void };

/** The rows in these states are found by their status, and the rest by the state itself. */
const STATUSES: State[] = ["completed", "repeat", "cancelled"];
const NEED_A_PERSON_NOW: State[] = ["in_doubt", "waiting"];
const BUTTONS: Partial<Record<State, [Action, string]>> = {
  interrupted: ["Resume", "Resume"],
  not_started: ["Resume", "Resume"],
  failed: ["Retry", "Retry failed rows"],
};

export function runsOf({ batch_id }: Batch, state?: State) {
  const filter = state && { [STATUSES.includes(state) ? "status" : "state"]: state };
  return `/runs?${new URLSearchParams({ batch: batch_id, ...filter })}`;
}

/** Says why rows have stopped, and offers the next step for each cause. */
export function Findings({ batch, ask }: Props) {
  // Unsure rows have a card of their own.
  const told = batch.findings.filter(
    ({ state, next_step }) =>
      next_step &&
      state !== "unsure" &&
      (batch.state !== "running" || NEED_A_PERSON_NOW.includes(state)),
  );
  const lastCancelled = told.findLast(({ state }) => state.startsWith("cancelled"));
  return told.map((finding) => (
    <Told key={finding.label} {...{ batch, ask, finding }} offersRest={finding === lastCancelled} />
  ));
}

function Told(props: Props & { finding: Schemas["RowsInState"]; offersRest: boolean }) {
  const { batch, ask } = props;
  const { state, label, rows, cause, next_step } = props.finding;
  const button: [Action, string] | undefined = props.offersRest
    ? ["RunCancelled", "Run the cancelled rows"]
    : BUTTONS[state];
  return (
    <Notice tone={TONES[state]}>
      <div className="stack tight">
        <p>
          <strong>
            {counted(rows, "row")}: {label}.
          </strong>{" "}
          {cause} {next_step}
        </p>
        {state === "capped" ? (
          <RaiseCap batch={batch} />
        ) : (
          <div className="row">
            {state === "waiting" && (
              <Link
                className="button small"
                href={`/review?${new URLSearchParams({ workflow: batch.workflow })}`}
              >
                Review
              </Link>
            )}
            {button && (
              <Button small onClick={() => ask(button[0])}>
                {button[1]}
              </Button>
            )}
            {state !== "not_started" && <Link href={runsOf(batch, state)}>Show the rows</Link>}
          </div>
        )}
      </div>
    </Notice>
  );
}
