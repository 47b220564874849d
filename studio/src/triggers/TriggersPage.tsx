import "./triggers.css";
import { Zap } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import { api, call, refresh, type Schemas, useApi } from "../api";
import {
  ActionDialog,
  Badge,
  Button,
  Card,
  Empty,
  Loaded,
  Notice,
  Page,
  StateBadge,
  Ticked,
} from "../ui";
import { ago, count, dateTime } from "../ui/format";

type Trigger = Schemas["Trigger"];
type Arrival = Schemas["Arrival"];

const SHOWN_AT_FIRST = 3;

export default function TriggersPage() {
  const query = useApi("/api/triggers", undefined, { refreshInterval: 2000 });
  return (
    <Page title="Triggers" subtitle="What starts workflows with nobody there">
      <Loaded query={query}>
        {(triggers) =>
          triggers.length ? (
            triggers.map((each) => <TriggerCard key={each.name} trigger={each} />)
          ) : (
            <Empty icon={Zap} title="There are no triggers">
              <Ticked text="Add `[triggers.NAME]` to lattice.toml, and restart the server." />
            </Empty>
          )
        }
      </Loaded>
    </Page>
  );
}

function TriggerCard({ trigger }: { trigger: Trigger }) {
  const [showsAll, setShowsAll] = useState(false);
  const [dismissed, setDismissed] = useState<Arrival>();
  const { held, held_count, health } = trigger;
  const settled = trigger.latest.filter((each) => !isHeld(each));
  return (
    <Card
      className="trigger stack"
      title={trigger.name}
      subtitle={`${trigger.description}, for ${trigger.workflow}`}
      actions={
        health === "failing" ? (
          <Badge tone="bad">Needs attention</Badge>
        ) : (
          <Badge tone="good">Working</Badge>
        )
      }
    >
      <LastError trigger={trigger} />
      {held.length > 0 && (
        <section>
          <h3>Not started ({count(held_count)})</h3>
          <p className="muted small">
            These are kept, and are tried again when the workflow changes or the server restarts.
          </p>
          <ul>
            {held.map((each) => (
              <Row key={each.key} arrival={each} onDismiss={() => setDismissed(each)} />
            ))}
          </ul>
          {held_count > held.length && (
            <p className="muted small">And {count(held_count - held.length)} more.</p>
          )}
        </section>
      )}
      {settled.length > 0 && (
        <section>
          <h3>Last arrivals</h3>
          <ul>
            {settled.slice(0, showsAll ? undefined : SHOWN_AT_FIRST).map((each) => (
              <Row key={each.key} arrival={each} />
            ))}
          </ul>
          {settled.length > SHOWN_AT_FIRST && (
            <Button small onClick={() => setShowsAll(!showsAll)}>
              {showsAll ? "Show fewer" : "Show more"}
            </Button>
          )}
        </section>
      )}
      {!trigger.latest.length && <p className="muted">Nothing has arrived yet.</p>}
      {dismissed && (
        <DismissDialog
          name={trigger.name}
          arrival={dismissed}
          onClose={() => setDismissed(undefined)}
        />
      )}
    </Card>
  );
}

const isHeld = ({ state }: Arrival) => state === "waiting" || state === "unreadable";

function LastError({ trigger }: { trigger: Trigger }) {
  const { last_error, last_error_at, failing_since } = trigger;
  if (!last_error || !last_error_at) return null;
  if (!failing_since) {
    return (
      <details>
        <summary className="muted small">Last error, {ago(last_error_at)}</summary>
        <Message text={last_error} />
      </details>
    );
  }
  // An arrival's own error is shown beside it.
  const isShown = trigger.held.some((each) => last_error === `${each.label}: ${each.note}`);
  return (
    <Notice tone="bad">
      <p>
        <strong>Something has been wrong since {dateTime(failing_since)}.</strong>
      </p>
      {!isShown && <Message text={last_error} />}
    </Notice>
  );
}

function Message({ text }: { text: string }) {
  // A workflow's errors point into lines of its file, so their columns must line up.
  if (/^ +\d+ \| /m.test(text)) return <pre className="message small">{text}</pre>;
  return (
    <p className="message">
      <Ticked text={text.replaceAll("\n  fix: ", "\nWhat to do: ")} />
    </p>
  );
}

function Row({ arrival, onDismiss }: { arrival: Arrival; onDismiss?: () => void }) {
  return (
    <li>
      <div className="row">
        <span className="grow">{arrival.label || "An old arrival"}</span>
        {onDismiss ? (
          <Button small onClick={onDismiss}>
            Dismiss
          </Button>
        ) : (
          <Outcome arrival={arrival} />
        )}
        <time className="muted small" title={dateTime(arrival.at)}>
          {ago(arrival.at)}
        </time>
      </div>
      {arrival.note && (
        <div className="muted small">
          <Message text={arrival.note} />
        </div>
      )}
    </li>
  );
}

function Outcome({ arrival: { state, run_id, batch_id, label } }: { arrival: Arrival }) {
  if (state === "skipped") return <span>Skipped</span>;
  if (!label) return <span>Its results have been deleted</span>;
  if (batch_id) return <Link href={`/batches/${batch_id}`}>See its rows and results</Link>;
  if (!run_id) return <span>Kept for a run that waits for it</span>;
  const text = state === "signalled" ? "See the run that waited for it" : "See its run";
  return <RunLink id={run_id} text={text} />;
}

/** A trigger works even if its runs fail, so each run's own status stands beside it. */
function RunLink({ id, text }: { id: string; text: string }) {
  const { data } = useApi(
    "/api/runs/{run_id}",
    { path: { run_id: id } },
    { refreshInterval: (run) => (run?.status === "completed" ? 0 : 3000) },
  );
  return (
    <>
      {data && <StateBadge of={data} />}
      <Link href={`/runs/${id}`}>{text}</Link>
    </>
  );
}

function DismissDialog(props: { name: string; arrival: Arrival; onClose: () => void }) {
  async function dismiss() {
    const path = { name: props.name, key: props.arrival.key };
    const { state } = await call(
      api.POST("/api/triggers/{name}/arrivals/{key}/dismiss", { params: { path } }),
    );
    await refresh("/api/triggers");
    if (state !== "skipped") throw new Error("It has just started, so it was not dismissed.");
  }
  return (
    <ActionDialog title="Dismiss it?" verb="Dismiss" isGrave act={dismiss} onClose={props.onClose}>
      <p>
        <strong>{props.arrival.label}</strong> will never be started, even if it comes again.
      </p>
    </ActionDialog>
  );
}
