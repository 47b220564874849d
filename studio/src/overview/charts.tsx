import { useState } from "react";
import { Card, Segments } from "../ui";
import { count, counted, dollars, percent } from "../ui/format";
import { Columns, Swatch } from "./Columns";
import { cost, countOf, type Overview, periodsOf, questions, RUNGS, shareOf } from "./figures";

const compact = (value: number) => value.toLocaleString("en", { notation: "compact" });

export function RungChart({ overview }: { overview: Overview }) {
  const { total } = overview;
  const rungs = RUNGS.filter(({ key }) => countOf(total, key));
  const columns = periodsOf(overview).map(({ label, figures }) => ({
    label,
    values: rungs.map(({ key }) => shareOf(figures, key)),
    texts: rungs.map(
      ({ key }) => `${count(countOf(figures, key))} (${percent(shareOf(figures, key))})`,
    ),
  }));
  return (
    <Card title="Who answered" subtitle={`Shares of ${counted(questions(total), "question")}`}>
      <ul className="legend">
        {rungs.map(({ key, name, color }) => (
          <li key={key}>
            <Swatch color={color} /> {name} <strong>{percent(shareOf(total, key))}</strong>
          </li>
        ))}
      </ul>
      <Columns series={rungs} columns={columns} top={1} write={percent} />
    </Card>
  );
}

const MEASURES = [
  { value: "Cost", label: "Cost" },
  { value: "Tokens", label: "Tokens" },
];

export function SpendingChart({ overview }: { overview: Overview }) {
  const whole = overview.total.spent;
  const [chosen, choose] = useState<string>();
  // Models on this machine are free, and a chart of nothing says nothing.
  const measure = chosen ?? (whole.known_cost_usd > 0 ? "Cost" : "Tokens");
  const isCost = measure === "Cost";
  const columns = periodsOf(overview).map(({ label, figures: { spent } }) => ({
    label,
    values: [isCost ? spent.known_cost_usd : spent.tokens],
    texts: [isCost ? cost(spent) : count(spent.tokens)],
    isOpenEnded: isCost && spent.cost_usd === null,
  }));
  return (
    <Card
      title="Spending"
      subtitle={`${counted(whole.tokens, "token")} in ${counted(whole.calls, "call")}`}
      actions={<Segments label="Measure" value={measure} options={MEASURES} onChange={choose} />}
    >
      <ul className="legend">
        <li>
          Repairs <strong>{percent(whole.repair_share)}</strong>
        </li>
        <li>
          Escalations <strong>{percent(whole.escalation_share)}</strong>
        </li>
        <li>of the {whole.cost_usd ? "cost" : "tokens"}</li>
        {isCost && whole.cost_usd === null && (
          <li>
            <span className="swatch unknown" /> Unknown price, not to scale
          </li>
        )}
      </ul>
      <Columns
        series={[{ name: measure, color: "var(--accent)" }]}
        columns={columns}
        write={isCost ? dollars : compact}
      />
    </Card>
  );
}
