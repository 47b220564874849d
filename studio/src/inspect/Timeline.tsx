import { ChevronDown, ChevronLeft, ChevronRight, X } from "lucide-react";
import { createContext, use, useState } from "react";
import { type Schemas, useApi } from "../api";
import { STATES } from "../graph/states";
import { Badge, Button, Card, Loaded } from "../ui";
import { useAddress } from "../ui/address";
import { count, counted, dateTime, duration } from "../ui/format";
import { reveal } from "../ui/reveal";

const PAGE = 25;
const FILTERS = {
  failed: "Failed or unsure",
  unfinished: "Unfinished",
  repaired: "With a repair",
  escalated: "Escalated",
} as const;

type Step = Schemas["StepSummary"];
type Shared = {
  runId: string;
  progress: Schemas["Progress"];
  only: keyof typeof FILTERS | undefined;
  selected: string | undefined;
  select: (path: string) => void;
};

const SharedContext = createContext<Shared>(undefined as never);

export function Timeline({ runId, progress }: Pick<Shared, "runId" | "progress">) {
  const [read, change] = useAddress();
  const node = read("node");
  const only = (Object.keys(FILTERS) as Shared["only"][]).find((each) => each === read("only"));
  const select = (step: string) => change({ step }, true);
  const actions = (
    <>
      {node && (
        <Button small icon={X} title="Show all steps" onClick={() => change({ node: "" }, true)}>
          {node}
        </Button>
      )}
      <select
        aria-label="Which steps"
        value={only ?? ""}
        onChange={(event) => change({ only: event.target.value }, true)}
      >
        <option value="">All steps</option>
        {Object.entries(FILTERS).map(([value, label]) => (
          <option key={value} value={value}>
            {label}
          </option>
        ))}
      </select>
    </>
  );
  return (
    <Card title="Timeline" actions={actions}>
      <SharedContext value={{ runId, progress, only, selected: read("step"), select }}>
        <div className="inspect-timeline scroll">
          <Level key={`${node} ${only}`} node={node} />
        </div>
      </SharedContext>
      {progress.notes.length > 1 && (
        <details className="small muted">
          <summary>The run's history</summary>
          {progress.notes.map(({ at, text }) => (
            <p key={`${at} ${text}`}>
              {dateTime(at)}: {text}
            </p>
          ))}
        </details>
      )}
    </Card>
  );
}

/** One page of the steps directly inside another, or of one node's steps. */
function Level({ outer, node }: { outer?: Step; node?: string }) {
  const { runId, only, selected } = use(SharedContext);
  const [asked, setAsked] = useState<{ start: number; selected: string | undefined }>();
  // Items are in order, so the page of the selected one is known from its number.
  const within = outer && !only && selected?.startsWith(outer.path) ? selected : "";
  const item = Number(/^\[(\d+)\]/.exec(within.slice(outer?.path.length))?.[1] ?? Number.NaN);
  const follows = !Number.isNaN(item) && asked?.selected !== selected;
  const start = follows ? Math.min(item - (item % PAGE), 1e9) : (asked?.start ?? 0);
  const query = useApi(
    "/api/runs/{run_id}/steps",
    {
      path: { run_id: runId },
      query: { inside: outer?.path, node, only, cursor: start, limit: PAGE },
    },
    { keepPreviousData: true },
  );
  return (
    <Loaded query={query}>
      {({ items, total }) => (
        <ol className="inspect-level">
          {items.map((step) => (
            <Row key={step.path} step={step} name={node ? step.path : nameOf(step, outer)} />
          ))}
          {!total && <li className="muted">No steps to show.</li>}
          {(total > PAGE || start > 0) && (
            <Pager start={start} total={total} go={(at) => setAsked({ start: at, selected })} />
          )}
        </ol>
      )}
    </Loaded>
  );
}

function nameOf({ path }: Step, outer?: Step) {
  const number = /\[(\d*)\]$/.exec(path)?.[1];
  if (number === undefined) return path.slice(path.lastIndexOf("/") + 1);
  return number ? `${outer?.op === "LOOP" ? "Round" : "Item"} ${number}` : "Inside";
}

function Row({ step, name }: { step: Step; name: string }) {
  const { progress, only, selected = "", select } = use(SharedContext);
  const holdsSelected =
    selected.startsWith(step.path) && /^[[/]/.test(selected.slice(step.path.length));
  const [toggled, setToggled] = useState<boolean>();
  const [hasHeld, setHasHeld] = useState(false);
  if (holdsSelected && !hasHeld) setHasHeld(true);
  // A step that passes the filter only for what is inside it is opened, to show that.
  const holdsMatch = only === "failed" && step.state !== "failed" && step.state !== "unsure";
  const opens = hasHeld || holdsMatch || step.path.endsWith("[]");
  const isOpen = step.inner_steps > 0 && (toggled ?? opens);

  const { label, tone, icon: Icon } = STATES[step.state];
  const whole = Math.max(progress.latest_at - progress.began_at, 0.001);
  const seconds = Math.max((step.ended_at ?? progress.latest_at) - step.began_at, 0);
  const share = (part: number) => `${Math.min((100 * part) / whole, 100)}%`;
  const hasRun = step.state !== "skipped" && !step.origin;
  return (
    <li>
      <div
        ref={step.path === selected ? reveal : undefined}
        className="inspect-step"
        data-tone={tone}
        data-selected={step.path === selected}
      >
        {step.inner_steps > 0 && (
          <Button
            kind="quiet"
            small
            icon={isOpen ? ChevronDown : ChevronRight}
            label={`${counted(step.inner_steps, "step")} inside ${name}`}
            aria-expanded={isOpen}
            onClick={() => setToggled(!isOpen)}
          />
        )}
        <button
          type="button"
          className="inspect-pick"
          aria-current={step.path === selected}
          onClick={() => select(step.path)}
        >
          <Icon aria-label={label} role="img" aria-hidden={false} />
          <span className="inspect-name">
            <span className="truncate">{name}</span>
            {step.repairs > 0 && <Badge>{counted(step.repairs, "repair")}</Badge>}
            {step.escalations > 0 && <Badge>escalated</Badge>}
          </span>
          <span className="inspect-track">
            {hasRun && (
              <span
                style={{
                  left: `min(${share(step.began_at - progress.began_at)}, 100% - 3px)`,
                  width: share(seconds),
                }}
              />
            )}
          </span>
          <span className="number small muted">
            {step.origin ?? (hasRun && step.ended_at ? duration(seconds) : label.toLowerCase())}
          </span>
        </button>
      </div>
      {isOpen && <Level outer={step} />}
    </li>
  );
}

function Pager({ start, total, go }: { start: number; total: number; go: (at: number) => void }) {
  const pages = Math.max(Math.ceil(total / PAGE), 1);
  const page = start / PAGE + 1;
  const turnTo = (to: number) => go((Math.min(Math.max(Math.trunc(to) || 1, 1), pages) - 1) * PAGE);
  return (
    <li className="row ending small muted">
      {counted(total, "step")} · page
      <input
        key={page}
        className="inspect-page"
        aria-label="Page of steps"
        inputMode="numeric"
        defaultValue={page}
        onKeyDown={({ key, currentTarget }) => key === "Enter" && turnTo(+currentTarget.value)}
      />
      of {count(pages)}
      <Button
        small
        icon={ChevronLeft}
        label="Earlier steps"
        disabled={page <= 1}
        onClick={() => turnTo(page - 1)}
      />
      <Button
        small
        icon={ChevronRight}
        label="Later steps"
        disabled={page >= pages}
        onClick={() => turnTo(page + 1)}
      />
    </li>
  );
}
