import "./inspect.css";
import { ChevronRight, ListTree, SearchX, X } from "lucide-react";
import { useEffect, useEffectEvent, useState } from "react";
import { Link } from "wouter";
import { type Schemas, useApi, useWorkflows } from "../api";
import { Button, Card, Empty, Loaded, Page, StateBadge, Ticked } from "../ui";
import { useAddress } from "../ui/address";
import { ago, cost, dateTime, words } from "../ui/format";

const STATUSES = [
  "running",
  "waiting",
  "in_doubt",
  "interrupted",
  "completed",
  "repeat",
  "failed",
  "cancelled",
] as const;
const TYPING_MS = 300;
const POLL_MS = 3000;

export default function RunsPage() {
  const [read, change] = useAddress();
  const [text, workflow, batch, cursor] = ["text", "workflow", "batch", "cursor"].map(read);
  const status = STATUSES.find((each) => each === read("status"));
  const isId = /^run_[0-9a-f]*$/.test(text ?? "");
  const search = isId ? { id: text } : { text };
  const state = (batch && read("state")) as Schemas["RunSummary"]["state"] | undefined;
  const filters = state ? { state } : { ...search, workflow, status: status && [status] };
  const query = { ...filters, batch, cursor, limit: 50 };
  // A search may first have to index new runs, so it is not repeated unasked.
  const runs = useApi("/api/runs", { query }, { refreshInterval: text ? 0 : POLL_MS });
  const filter = (name: string, value?: string, replace?: boolean) =>
    change({ [name]: value, cursor: undefined, state: undefined }, replace);
  const isFiltered = Boolean(text || workflow || batch || status);

  return (
    <Page
      title="Inspect"
      subtitle={state ? "Rows of one batch, in the file's order." : "Every run, newest first."}
    >
      <search className="row">
        <Typed
          className="inspect-search"
          label="Search by input, output or run id"
          value={text}
          onChange={(next) => filter("text", next, true)}
        />
        <WorkflowFilter
          seen={runs.data?.items.map((run) => run.workflow) ?? []}
          value={workflow}
          onChange={(next) => filter("workflow", next)}
        />
        <select
          aria-label="Status"
          value={status ?? ""}
          onChange={(event) => filter("status", event.target.value)}
        >
          <option value="">Any status</option>
          {STATUSES.map((each) => (
            <option key={each} value={each}>
              {each === "failed" ? "Failed, unsure or capped" : words(each)}
            </option>
          ))}
        </select>
        {batch && (
          <Button icon={X} title="Show runs of any batch" onClick={() => filter("batch")}>
            {batch}
          </Button>
        )}
        {state && (
          <Button icon={X} title="Show all of its rows" onClick={() => filter("state")}>
            {words(runs.data?.items[0]?.label ?? state)}
          </Button>
        )}
      </search>
      <Loaded query={runs}>
        {({ items, next }) => (
          <>
            {items.length ? <Table runs={items} /> : <None isFiltered={isFiltered} more={!!next} />}
            <div className="row ending">
              {cursor && (
                <Button onClick={() => filter("cursor")}>
                  {state ? "Back to the first" : "Back to the newest"}
                </Button>
              )}
              {next && (
                <Button onClick={() => change({ cursor: next })}>
                  {state ? "Later rows" : "Older runs"} <ChevronRight />
                </Button>
              )}
            </div>
          </>
        )}
      </Loaded>
    </Page>
  );
}

/** Tells of its text once the typing pauses. */
function Typed(props: {
  className: string;
  label: string;
  value: string | undefined;
  onChange: (value: string) => void;
}) {
  const [typed, setTyped] = useState<string>();
  const tell = useEffectEvent((text: string) => {
    props.onChange(text);
    setTyped(undefined);
  });
  useEffect(() => {
    if (typed === undefined) return;
    const timer = setTimeout(() => tell(typed), TYPING_MS);
    return () => clearTimeout(timer);
  }, [typed]);
  return (
    <input
      type="search"
      className={props.className}
      aria-label={props.label}
      placeholder={props.label}
      maxLength={200}
      value={typed ?? props.value ?? ""}
      onChange={(event) => setTyped(event.target.value)}
    />
  );
}

/** Runs that began in somebody's code have no file here, so the names on show are offered too. */
function WorkflowFilter(props: {
  seen: string[];
  value: string | undefined;
  onChange: (value: string) => void;
}) {
  const known = useWorkflows().data ?? [];
  const names = new Set([...known.map(({ name }) => name), ...props.seen, props.value ?? ""]);
  names.delete("");
  return (
    <select
      aria-label="Workflow"
      value={props.value ?? ""}
      onChange={(event) => props.onChange(event.target.value)}
    >
      <option value="">Any workflow</option>
      {[...names].sort().map((name) => (
        <option key={name}>{name}</option>
      ))}
    </select>
  );
}

function None({ isFiltered, more }: { isFiltered: boolean; more: boolean }) {
  if (more) return <Empty icon={SearchX} title="No match among these runs; older ones remain" />;
  const [href, label] = isFiltered ? ["/runs", "Clear the filters"] : ["/run", "Run a workflow"];
  const action = (
    <Link className="button" href={href}>
      {label}
    </Link>
  );
  return isFiltered ? (
    <Empty icon={SearchX} title="No run matches" action={action}>
      A run must have every word that you type. For part of a word, type three letters or more.
    </Empty>
  ) : (
    <Empty icon={ListTree} title="No runs yet" action={action}>
      Every run is listed here, whether it began in the Studio, in a command or in your code.
    </Empty>
  );
}

function Table({ runs }: { runs: Schemas["RunSummary"][] }) {
  return (
    <Card flush className="scroll">
      <table className="inspect-table stacked">
        <thead>
          <tr>
            <th>Run</th>
            <th>Status</th>
            <th>Input</th>
            <th>Result</th>
            <th className="number">Cost</th>
            <th className="number">Started</th>
          </tr>
        </thead>
        <tbody>
          {runs.map((run) => (
            <tr key={run.run_id}>
              <td>
                <Link className="truncate" href={`/runs/${run.run_id}`}>
                  {run.workflow}
                  <span className="mono muted truncate">{run.run_id}</span>
                </Link>
              </td>
              <td>
                <StateBadge of={run} />
              </td>
              <td className="truncate">{run.input_preview}</td>
              <td className="truncate muted">
                {run.error && run.state !== "cancelled" ? (
                  <Ticked text={run.error} />
                ) : (
                  run.output_preview
                )}
              </td>
              <td className="number">{cost(run)}</td>
              <td className="number muted" title={dateTime(run.started_at)}>
                {ago(run.started_at)}
              </td>
            </tr>
          ))}
        </tbody>
      </table>
    </Card>
  );
}
