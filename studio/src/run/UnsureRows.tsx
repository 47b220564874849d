import { useEffect, useState } from "react";
import { Link } from "wouter";
import { useApi } from "../api";
import { Learn } from "../review/Learn";
import { Card } from "../ui";
import { counted } from "../ui/format";
import type { Batch } from "./progress";

/** Offers to answer a batch's unsure rows, and to learn from the answers. */
export function UnsureRows({ batch }: { batch: Batch }) {
  const { batch_id, counts, status } = batch;
  const { data, mutate } = useApi("/api/batches/{batch_id}/unsure", { path: { batch_id } });
  // Counting reads every failed row, so it waits for the batch to stop.
  const standing = status === "running" ? "" : JSON.stringify([status, counts]);
  useEffect(() => void (standing && mutate()), [standing, mutate]);
  const unsure = data ? data.rows + data.in_review : 0;
  // It stays after the last row in review has gone on, to say what was learned.
  const [hadAny, setHadAny] = useState(false);
  if (data && unsure + data.answered > 0 && !hadAny) setHadAny(true);
  if (!data || !hadAny) return null;

  const queue = new URLSearchParams(data.rows ? { batch: batch_id } : { workflow: batch.workflow });
  const answer = unsure > 0 && (
    <Link className="button primary" href={`/review?${queue}`}>
      Answer them
    </Link>
  );
  return (
    <Card
      title={unsure ? `Unsure about ${counted(unsure, "row")}` : "No row is unsure"}
      actions={answer}
    >
      <p className="muted">
        {unsure
          ? "Each row that you answer goes on with your answer. Answer some, then let the workflow learn from them and try the rest again. Nothing that a row has done is done twice."
          : "Learn from the answers that were given, and the next file will need fewer."}
      </p>
      <Learn
        name={batch.workflow}
        rerun={unsure ? batch : undefined}
        verb={unsure ? "Learn, and run them again" : "Learn from the answers"}
      />
    </Card>
  );
}
