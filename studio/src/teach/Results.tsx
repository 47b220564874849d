import { Play, ShieldCheck } from "lucide-react";
import { useState } from "react";
import { Link, useLocation } from "wouter";
import { api, call, type Schemas, useAction, useApi } from "../api";
import { type Caps, FoldedCaps } from "../run/Caps";
import { Button, Card, ErrorNotice, Loaded, Notice, Segments } from "../ui";
import { count, counted, percent } from "../ui/format";
import { pathOf, type Teaching } from "./teaching";

type Props = { teaching: Teaching; onSample: () => void };

export function Results({ teaching, onSample }: Props) {
  const [, navigate] = useLocation();
  const [caps, setCaps] = useState<Caps>({});
  const running = useAction(async () => {
    const params = pathOf(teaching);
    const batch = await call(api.POST("/api/teach/{name}/run", { params, body: caps }));
    navigate(`/batches/${batch.batch_id}`);
  });
  const file = encodeURIComponent(teaching.workflow ?? "");
  return (
    <div className="stack">
      <Card title="Label the whole file">
        <p>
          You get your file back, as Excel or CSV, with a label beside each row. A row that it is
          unsure of is marked, and one that you answered has your answer. You can come back, answer
          more, and run it again.
        </p>
        <FoldedCaps of="batch" caps={caps} onChange={setCaps} />
        <ErrorNotice error={running.error} />
        <div className="row">
          <Button kind="primary" icon={Play} busy={running.busy} onClick={() => running.run()}>
            Run {counted(teaching.rows, "row")}
          </Button>
        </div>
        <p className="muted small">
          What you taught is an ordinary workflow. Give it your next export in{" "}
          <Link href={`/run?file=${file}`}>Run</Link>, or add steps to it in{" "}
          <Link href={`/build?file=${file}`}>Build</Link>.
        </p>
      </Card>
      <Guarantee teaching={teaching} onSample={onSample} />
    </div>
  );
}

function Guarantee({ teaching, onSample }: Props) {
  const { sample, held_out } = teaching;
  const params = pathOf(teaching);
  const query = useApi("/api/teach/{name}/guarantee", params, { revalidateOnFocus: false });
  const [wanted, want] = useState(0.05);
  const [attempt, setAttempt] = useState<Schemas["GuaranteeAttempt"]>();
  const trying = useAction(async (max_error: number) => {
    setAttempt(undefined);
    const body = { max_error };
    setAttempt(await call(api.POST("/api/teach/{name}/guarantee", { params, body })));
    await query.mutate();
  });
  return (
    <Card
      title="Guarantee the error"
      subtitle="Marks more rows as unsure, if need be, so that few of the others are wrong."
    >
      <Loaded query={query}>
        {({ offers, given }) => {
          const open = offers.filter((each) => each.fewest_rows <= sample);
          const chosen = open.find((each) => each.max_error === wanted) ?? open[0];
          const further = offers[open.length];
          return (
            <>
              {given && !query.isValidating && <Given given={given} />}
              {chosen && (
                <div className="row">
                  At most
                  <Segments
                    label="Most errors"
                    value={chosen.max_error}
                    options={open.map((x) => ({ value: x.max_error, label: percent(x.max_error) }))}
                    onChange={want}
                  />
                  wrong
                  <Button
                    icon={ShieldCheck}
                    busy={trying.busy}
                    onClick={() => trying.run(chosen.max_error)}
                  >
                    Guarantee it
                  </Button>
                </div>
              )}
              <ErrorNotice error={trying.error} />
              {attempt && !attempt.is_given && (
                <Notice tone="warn">
                  That cannot be guaranteed yet, so nothing was changed.{" "}
                  {attempt.rows_needed
                    ? `It would take about ${counted(attempt.rows_needed, "test row")}, or more teaching.`
                    : "Too many test rows are wrong: teach it more first."}
                </Notice>
              )}
              <p className="muted">
                You have answered {count(sample)} of the file's {counted(held_out, "test row")}.{" "}
                {further &&
                  `A limit of ${percent(further.max_error)} takes at least ${count(further.fewest_rows)}.`}
              </p>
              {sample < held_out && (
                <div className="row">
                  <Button onClick={onSample}>Answer test rows</Button>
                </div>
              )}
            </>
          );
        }}
      </Loaded>
    </Card>
  );
}

function Given({ given }: { given: Schemas["ErrorGuarantee"] }) {
  return given.is_current ? (
    <Notice tone="good">
      With 95% confidence, at most {percent(given.max_error)} of the rows that it labels are wrong.
      It labels about {percent(given.let_through / given.rows)} of the rows, and marks the others as
      unsure. Teaching it more ends this guarantee.
    </Notice>
  ) : (
    <Notice tone="warn">
      The answers or the labels have changed, so the earlier guarantee no longer holds.
    </Notice>
  );
}
