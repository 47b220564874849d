import { Link } from "wouter";
import { useApi } from "../api";
import { Card, StateBadge } from "../ui";
import { ago, counted } from "../ui/format";

export function RecentBatches({ workflow }: { workflow: string }) {
  const { data } = useApi(
    "/api/batches",
    { query: { workflow, limit: 8 } },
    { refreshInterval: 5000 },
  );
  if (!data?.items.length) return null;
  return (
    <Card title="Recent files" flush>
      <div className="scroll">
        <table className="stacked">
          <tbody>
            {data.items.map((batch) => (
              <tr key={batch.batch_id}>
                <td>
                  <Link href={`/batches/${batch.batch_id}`}>{batch.source}</Link>
                </td>
                <td>
                  <StateBadge of={batch} />
                </td>
                <td className="number">{counted(batch.rows, "row")}</td>
                <td className="number muted">{ago(batch.started_at)}</td>
              </tr>
            ))}
          </tbody>
        </table>
      </div>
    </Card>
  );
}
