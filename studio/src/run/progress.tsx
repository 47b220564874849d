import type { Schemas } from "../api";
import { TONES } from "../ui";

export type Batch = Schemas["Batch"];

export const rowsEnded = ({ counts }: Batch) =>
  counts.completed + counts.repeat + counts.failed + counts.cancelled;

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
