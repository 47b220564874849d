import { useEffect } from "react";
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
  if (!data || data.rows + data.answered === 0) return null;

  const answer = data.rows > 0 && (
    <Link className="button primary" href={`/review?batch=${batch_id}`}>
      Answer them
    </Link>
  );
  return (
    <Card
      title={data.rows ? `Unsure about ${counted(data.rows, "row")}` : "No row is unsure"}
      actions={answer}
    >
      <p className="muted">
        {data.rows
          ? "Each row that you answer goes on with your answer. Answer some, then let the workflow learn from them and try the rest again. Nothing that a row has done is done twice."
          : `People answered ${counted(data.answered, "row")}. Learn from that, and the next file will need fewer answers.`}
      </p>
      <Learn
        name={batch.workflow}
        batchId={batch_id}
        verb={data.rows ? "Learn, and run them again" : "Learn from the answers"}
      />
    </Card>
  );
}
