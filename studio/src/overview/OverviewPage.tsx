import "./overview.css";
import { ChartColumn } from "lucide-react";
import { Link } from "wouter";
import { useApi } from "../api";
import { Card, Empty, ErrorNotice, Loaded, Notice, Page, Segments, Ticked } from "../ui";
import { useAddress } from "../ui/address";
import { count, counted, dollars, percent } from "../ui/format";
import { RungChart, SpendingChart } from "./charts";
import { cost, countOf, type Figures, type Overview, questions, shareOf } from "./figures";
import { ModelTable, WorkflowTable } from "./tables";

const PERIODS = [
  { value: 1, label: "Today" },
  { value: 7, label: "7 days" },
  { value: 30, label: "30 days" },
  { value: 90, label: "90 days" },
];

const pollingInterval = (latest?: Overview) => (latest?.unread_runs ? 100 : 5000);

export default function OverviewPage() {
  const [read, change] = useAddress();
  const days = PERIODS.find(({ value }) => value === Number(read("days")))?.value ?? 7;
  const workflow = read("workflow");
  const query = useApi(
    "/api/overview",
    { query: { days, workflow } },
    { keepPreviousData: true, refreshInterval: (latest) => pollingInterval(latest) },
  );
  const choose = (name: string, value: string) => change({ [name]: value }, true);
  const names = new Set([
    ...Object.keys(query.data?.workflows ?? {}),
    ...(workflow ? [workflow] : []),
  ]);
  const filters = (
    <>
      <select
        aria-label="Workflow"
        value={workflow ?? ""}
        onChange={(event) => choose("workflow", event.target.value)}
      >
        <option value="">All workflows</option>
        {[...names].toSorted().map((name) => (
          <option key={name}>{name}</option>
        ))}
      </select>
      <Segments
        label="Period"
        value={days}
        options={PERIODS}
        onChange={(value) => choose("days", String(value))}
      />
    </>
  );
  return (
    <Page title="Overview" subtitle="What was spent, and who did the work." actions={filters}>
      {query.data && query.error?.status ? <ErrorNotice error={query.error} /> : null}
      <UnsentNotifications />
      {/* The last period's figures stay, faded, until those that were asked for arrive. */}
      <div className="overview-report" aria-busy={query.isLoading}>
        <Loaded query={query}>
          {(overview) => <Report overview={overview} only={workflow} />}
        </Loaded>
      </div>
    </Page>
  );
}

function UnsentNotifications() {
  const { data = [] } = useApi("/api/notifications", undefined, { refreshInterval: 5000 });
  return data
    .filter((each) => each.failures > 0 && each.waiting > 0)
    .map(({ name, waiting, last_error }) => (
      <Notice key={name} tone="bad">
        <p>
          <strong>
            {counted(waiting, "notification")} for {name} could not be sent.
          </strong>{" "}
          Lattice keeps trying.
        </p>
        <p>
          <Ticked text={last_error ?? ""} />
        </p>
      </Notice>
    ));
}

function Report({ overview, only }: { overview: Overview; only: string | undefined }) {
  const { total, unread_runs, damaged_runs } = overview;
  const workflows = Object.entries(overview.workflows).filter(([name]) => !only || name === only);
  if (workflows.length === 0 && unread_runs === 0 && damaged_runs === 0) {
    const start = (
      <Link className="button primary" href="/run">
        Run a workflow
      </Link>
    );
    return (
      <Card>
        <Empty icon={ChartColumn} title="Nothing ran in this period" action={start}>
          Runs from the Studio, the command line and Python all appear here.
        </Empty>
      </Card>
    );
  }
  const unpriced = `${counted(total.spent.unpriced_calls, "call")} had no known price, so the cost is incomplete.`;
  return (
    <>
      {unread_runs > 0 && (
        <Notice tone="accent">
          Still counting, newest first. These figures leave out {counted(unread_runs, "run")} so
          far.
        </Notice>
      )}
      {damaged_runs > 0 && (
        <Notice tone="bad">
          The journal is damaged. {counted(damaged_runs, "run")} could not be counted in full.
        </Notice>
      )}
      {total.spent.unpriced_calls > 0 && (
        <Notice tone="warn">
          <Ticked text={`${unpriced} Set \`usd_per_mtok\` in lattice.toml for later ones.`} />
        </Notice>
      )}
      <Headlines total={total} />
      <div className="overview-grid">
        <RungChart overview={overview} />
        <SpendingChart overview={overview} />
        <WorkflowTable workflows={workflows} />
        <ModelTable models={overview.models} />
      </div>
    </>
  );
}

function Headlines({ total }: { total: Figures }) {
  const { runs, spent } = total;
  const byRung = (rung: string) => [
    questions(total) ? percent(shareOf(total, rung)) : "–",
    `${count(countOf(total, rung))} of ${counted(questions(total), "question")}`,
  ];
  const upTo = spent.unreported_cost_usd > 0 ? "up to " : "";
  const endings = [
    total.unsure_runs > 0 && `${count(total.unsure_runs)} unsure`,
    total.capped_runs > 0 && `${count(total.capped_runs)} stopped at a cap`,
    `${count(total.failed_runs)} failed`,
  ];
  const perRun =
    runs && spent.cost_usd
      ? `${upTo}${dollars((spent.cost_usd / runs) * 1000)} for 1,000 runs`
      : counted(spent.calls, "call");
  const headlines = {
    Runs: [count(runs), endings.filter(Boolean).join(", ")],
    Spent: [cost(spent), perRun],
    "Answered by a learned head": byRung("learned"),
    "Answered by a person": byRung("person"),
  };
  return (
    <dl className="headlines">
      {Object.entries(headlines).map(([name, [figure, note]]) => (
        <div key={name} className="card">
          <dt className="muted">{name}</dt>
          <dd className="headline">{figure}</dd>
          <dd className="muted small">{note}</dd>
        </div>
      ))}
    </dl>
  );
}
