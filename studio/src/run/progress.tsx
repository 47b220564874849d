import type { Schemas } from "../api";
import { TONES } from "../ui";

export type Batch = Schemas["Batch"];

/** The rows that a cancel would stop. */
export const rowsLeft = ({ counts }: Batch) =>
  counts.not_started + counts.running + counts.waiting + counts.in_doubt;

/** A row that a cap stopped has not ended, since a higher cap takes it on. */
export const rowsEnded = (batch: Batch) =>
  batch.rows -
  rowsLeft(batch) -
  (batch.findings.find(({ state }) => state === "capped")?.rows ?? 0);

export function ProgressBar({ batch }: { batch: Batch }) {
  return (
    <div
      className="batch-bar"
      role="progressbar"
      aria-label="Rows ended"
      aria-valuemax={batch.rows}
      aria-valuenow={rowsEnded(batch)}
    >
      {batch.findings
        .toReversed()
        .map(
          ({ state, rows }) =>
            state !== "not_started" && (
              <i
                key={state}
                data-tone={TONES[state]}
                style={{ width: `${(rows / (batch.rows || 1)) * 100}%` }}
              />
            ),
        )}
    </div>
  );
}
