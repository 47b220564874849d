import { api, call, type Schemas, useAction } from "../api";
import { Button, Card, ErrorNotice, Loaded, Notice } from "../ui";
import { count, counted, percent } from "../ui/format";
import { pathOf, putAnswer, reload, type Teaching, useSlow } from "./teaching";

type Estimate = Schemas["Estimate"];

const SERIES = [
  { key: "right", label: "Right", tone: "good" },
  { key: "wrong", label: "Wrong", tone: "bad" },
  { key: "unsure", label: "Unsure", tone: "warn" },
] as const;

const TRENDS = {
  too_early: ["neutral", "It is too early to say how many answers will be enough."],
  rising: ["accent", "More answers are still helping."],
  unclear: ["neutral", "The latest answers made no clear difference, but more may still help."],
  level: [
    "good",
    "More answers are unlikely to help much. If too many rows are wrong or unsure, merge the labels that overlap.",
  ],
} as const;

export function Progress({ teaching }: { teaching: Teaching }) {
  const { examples, sample, labels } = teaching;
  const params = pathOf(teaching);
  const wording = labels.map(({ name, description }) => [name, description]);
  const query = useSlow(["estimate", params, Math.floor(examples / 5), sample, wording], () =>
    call(api.GET("/api/teach/{name}/estimate", { params })),
  );
  const mending = useAction(async ({ row, label, likelier }: Schemas["AnswerSlip"]) => {
    await putAnswer(teaching, row, { label: likelier, was: label });
    await Promise.all([query.mutate(), reload()]);
  });
  const slips = query.data?.slips ?? [];
  return (
    <div className="stack">
      <Card title="How well it does" subtitle="Tested on random rows that it is never taught.">
        {query.data && <ErrorNotice error={query.error} />}
        <Loaded query={query}>{(estimate) => <Measured estimate={estimate} />}</Loaded>
      </Card>
      {slips.length > 0 && (
        <Card title="Worth a second look" subtitle="Your other answers disagree with these.">
          <ErrorNotice error={mending.error} />
          <ul className="teach-list">
            {slips.map((slip) => (
              <li key={slip.row} className="stack tight teach-text">
                <p className="teach-excerpt" dir="auto">
                  {slip.text}
                </p>
                <div className="row">
                  <span className="muted">Answered “{slip.label}”.</span>
                  <Button
                    small
                    disabled={mending.busy}
                    onClick={({ detail }) => detail < 2 && mending.run(slip)}
                  >
                    Change to “{slip.likelier}”
                  </Button>
                </div>
              </li>
            ))}
          </ul>
        </Card>
      )}
    </div>
  );
}

function Measured({ estimate }: { estimate: Estimate }) {
  const { sample, points, trend } = estimate;
  const last = points.at(-1);
  if (!last) {
    return (
      <p className="muted">
        About one question in three is a test row. A plot appears after 10 of them, and you have
        answered {count(sample)}.
      </p>
    );
  }
  const [tone, advice] = TRENDS[trend];
  return (
    <>
      <dl className="teach-figures">
        {SERIES.map(({ key, label, tone }) => (
          <div key={key} data-tone={tone}>
            <dt>{label}</dt>
            <dd>{percent(last[key] / sample)}</dd>
          </div>
        ))}
      </dl>
      <Plot estimate={estimate} most={Math.max(last.answers, 10)} />
      <p className="muted small">
        From {counted(sample, "test row")}, so a figure may be off by up to{" "}
        {Math.round(98 / Math.sqrt(sample))} points. An unsure row is left for a person.
      </p>
      <Notice tone={tone}>{advice}</Notice>
    </>
  );
}

function Plot({ estimate: { points, sample }, most }: { estimate: Estimate; most: number }) {
  const x = (answers: number) => 42 + (answers / most) * 340;
  const y = (share: number) => 158 - share * 148;
  const told = points.map(
    (each) =>
      `After ${each.answers} answers: ${each.right} right, ${each.wrong} wrong, ${each.unsure} unsure.`,
  );
  return (
    <svg className="teach-plot" viewBox="0 0 400 196" role="img" aria-label={told.join(" ")}>
      {[0, 0.25, 0.5, 0.75, 1].map((share) => (
        <g key={share}>
          <line x1={x(0)} x2={x(most)} y1={y(share)} y2={y(share)} />
          <text x={36} y={y(share) + 4} textAnchor="end">
            {percent(share)}
          </text>
        </g>
      ))}
      {[0, Math.round(most / 2), most].map((answers) => (
        <text key={answers} x={x(answers)} y={175} textAnchor="middle">
          {count(answers)}
        </text>
      ))}
      <text x={x(most / 2)} y={192} textAnchor="middle">
        Answers taught
      </text>
      {SERIES.map(({ key, tone }) => (
        <g key={key} data-tone={tone}>
          <polyline points={points.map((p) => `${x(p.answers)},${y(p[key] / sample)}`).join(" ")} />
          {points.map((p) => (
            <circle key={p.answers} cx={x(p.answers)} cy={y(p[key] / sample)} r={3} />
          ))}
        </g>
      ))}
    </svg>
  );
}
