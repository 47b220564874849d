import { Link } from "wouter";
import { Card } from "../ui";
import { count, percent } from "../ui/format";
import { cost, countOf, type Figures, type Overview, RUNGS, shareOf } from "./figures";

export function WorkflowTable({ workflows }: { workflows: [string, Figures][] }) {
  return (
    <Card title="By workflow" flush>
      <div className="scroll">
        <table>
          <thead>
            <tr>
              <th>Workflow</th>
              <th>Who answered</th>
              <th className="number">Runs</th>
              <th className="number">Unsure</th>
              <th className="number">Failed</th>
              <th className="number">Cost</th>
            </tr>
          </thead>
          <tbody>
            {workflows
              .toSorted(([, a], [, b]) => b.runs - a.runs)
              .map(([name, figures]) => (
                <tr key={name}>
                  <td>
                    <Link href={`/runs?${new URLSearchParams({ workflow: name })}`}>{name}</Link>
                  </td>
                  <td>
                    <Shares figures={figures} />
                  </td>
                  <td className="number">{count(figures.runs)}</td>
                  <td className="number">{count(figures.unsure_runs)}</td>
                  <td className="number">{count(figures.failed_runs)}</td>
                  <td className="number">{cost(figures.spent)}</td>
                </tr>
              ))}
          </tbody>
        </table>
      </div>
    </Card>
  );
}

function Shares({ figures }: { figures: Figures }) {
  const rungs = RUNGS.filter(({ key }) => countOf(figures, key));
  const said =
    rungs.map(({ key, name }) => `${name} ${percent(shareOf(figures, key))}`).join(", ") ||
    "No answers";
  return (
    <div className="shares" role="img" aria-label={said} title={said}>
      {rungs.map(({ key, color }) => (
        <i key={key} style={{ background: color, flexGrow: countOf(figures, key) }} />
      ))}
    </div>
  );
}

export function ModelTable({ models }: Pick<Overview, "models">) {
  const rows = Object.entries(models).toSorted(
    ([, a], [, b]) => b.known_cost_usd - a.known_cost_usd || b.tokens - a.tokens,
  );
  return (
    <Card title="By model" flush>
      <div className="scroll">
        <table>
          <thead>
            <tr>
              <th>Model</th>
              <th className="number">Calls</th>
              <th className="number">Tokens</th>
              <th className="number">Cost</th>
            </tr>
          </thead>
          <tbody>
            {rows.map(([name, spent]) => (
              <tr key={name}>
                <td>{name}</td>
                <td className="number">{count(spent.calls)}</td>
                <td className="number">{count(spent.tokens)}</td>
                <td className="number">{cost(spent)}</td>
              </tr>
            ))}
            {rows.length === 0 && (
              <tr>
                <td colSpan={4} className="muted">
                  No language model was called.
                </td>
              </tr>
            )}
          </tbody>
        </table>
      </div>
    </Card>
  );
}
