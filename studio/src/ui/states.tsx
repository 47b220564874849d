import { CircleAlert, CircleCheck, Info, type LucideIcon, TriangleAlert } from "lucide-react";
import type { ReactNode } from "react";
import type { Schemas } from "../api";
import { ApiError } from "../api/errors";
import { Button } from "./controls";
import { words } from "./format";

export type Tone = "neutral" | "accent" | "good" | "warn" | "bad";

export function Badge({ tone = "neutral", children }: { tone?: Tone; children: ReactNode }) {
  return (
    <span className="badge" data-tone={tone}>
      {children}
    </span>
  );
}

export const TONES: Record<Schemas["Run"]["state"], Tone> = {
  running: "accent",
  interrupted: "warn",
  in_doubt: "warn",
  capped: "warn",
  over_budget: "warn",
  waiting: "warn",
  waiting_for_event: "accent",
  waiting_for_time: "accent",
  cancelled_in_doubt: "warn",
  cancelled_after_acting: "warn",
  cancelled: "neutral",
  not_started: "neutral",
  failed: "bad",
  unsure: "warn",
  repeat: "neutral",
  completed: "good",
};

/** The state of a run or a batch, in the server's words. */
export function StateBadge({ of }: { of: Pick<Schemas["Run"], "state" | "label"> }) {
  return <Badge tone={TONES[of.state]}>{words(of.label)}</Badge>;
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
