import type { Schemas } from "../api";
import type { Tone } from "../ui";

export type Batch = Schemas["Batch"];

export const PARTS = [
  { status: "completed", label: "Completed", tone: "good" },
  { status: "repeat", label: "Done before", tone: "neutral" },
  { status: "failed", label: "Failed or unsure", tone: "bad" },
  { status: "cancelled", label: "Cancelled", tone: "neutral" },
  { status: "waiting", label: "Waiting", tone: "warn" },
  { status: "in_doubt", label: "In doubt", tone: "warn" },
  { status: "running", label: "Running", tone: "accent" },
] as const satisfies { status: keyof Batch["counts"]; label: string; tone: Tone }[];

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
      {PARTS.map(({ status, tone }) => (
        <i
          key={status}
          data-tone={tone}
          style={{ width: `${(batch.counts[status] / (batch.rows || 1)) * 100}%` }}
        />
      ))}
    </div>
  );
}
