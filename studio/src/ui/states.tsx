import { CircleAlert, CircleCheck, Info, type LucideIcon, TriangleAlert } from "lucide-react";
import type { ReactNode } from "react";
import { ApiError } from "../api/errors";
import { Button } from "./controls";

export type Tone = "neutral" | "accent" | "good" | "warn" | "bad";

export function Badge({ tone = "neutral", children }: { tone?: Tone; children: ReactNode }) {
  return (
    <span className="badge" data-tone={tone}>
      {children}
    </span>
  );
}

const STATUSES: Record<string, [string, Tone]> = {
  running: ["Running", "accent"],
  waiting: ["Waiting", "warn"],
  in_doubt: ["In doubt", "warn"],
  completed: ["Completed", "good"],
  repeat: ["Repeat", "neutral"],
  failed: ["Failed", "bad"],
  unsure: ["Unsure", "warn"],
  cancelled: ["Cancelled", "neutral"],
  interrupted: ["Interrupted", "warn"],
  finished: ["Finished", "good"],
};

export function StatusBadge({ status }: { status: string }) {
  const [label, tone] = STATUSES[status] ?? [status, "neutral"];
  return <Badge tone={tone}>{label}</Badge>;
}

/** A run that stopped because a model was unsure is told from one that failed, as in its results. */
export function RunBadge({ run }: { run: { status: string; is_unsure: boolean } }) {
  return <StatusBadge status={run.is_unsure ? "unsure" : run.status} />;
}

const ICONS = {
  neutral: Info,
  accent: Info,
  good: CircleCheck,
  warn: TriangleAlert,
  bad: CircleAlert,
};

export function Notice(props: { tone?: Tone; action?: ReactNode; children: ReactNode }) {
  const { tone = "neutral" } = props;
  const Icon = ICONS[tone];
  return (
    <div className="notice" data-tone={tone} role={tone === "bad" ? "alert" : "status"}>
      <Icon />
      <div className="grow">{props.children}</div>
      {props.action}
    </div>
  );
}

/** Text in which `this` is code, as Lattice's messages write it. */
export function Ticked({ text }: { text: string }) {
  return text
    .split(/`([^`\n]+)`/)
    .map((part, index) => (index % 2 ? <code key={index}>{part}</code> : part));
}

/** Says what went wrong, where, and how to fix it. Nothing is shown without an error. */
export function ErrorNotice({ error, retry }: { error: unknown; retry?: () => void }) {
  if (!error) return null;
  // A check's report points into lines of the file, so its columns must line up.
  const { code, where, fix }: Partial<ApiError> = error instanceof ApiError ? error : {};
  const message = error instanceof Error ? error.message : String(error);
  const action = retry && (
    <Button small onClick={retry}>
      Try again
    </Button>
  );
  return (
    <Notice tone="bad" action={action}>
      <p className={code === "check" ? "mono" : undefined}>
        {where && <strong>{where}: </strong>}
        <Ticked text={message} />
      </p>
      {fix && (
        <p className="muted">
          <Ticked text={fix} />
        </p>
      )}
    </Notice>
  );
}

export function Empty(props: {
  icon: LucideIcon;
  title: string;
  action?: ReactNode;
  children?: ReactNode;
}) {
  return (
    <div className="empty">
      <props.icon />
      <h2>{props.title}</h2>
      {props.children && <p>{props.children}</p>}
      {props.action}
    </div>
  );
}

export function Loading() {
  return (
    <div className="empty loading" role="status">
      <span className="spinner" />
      Loading
    </div>
  );
}

/** A query's data once it has come, and until then a spinner or the error. */
export function Loaded<Data>(props: {
  query: { data: Data | undefined; error: unknown; mutate: () => unknown };
  children: (data: Data) => ReactNode;
}) {
  const { data, error, mutate } = props.query;
  if (data !== undefined) return props.children(data);
  return error ? <ErrorNotice error={error} retry={() => mutate()} /> : <Loading />;
}
