import { useState } from "react";
import { api, call, type Schemas } from "../api";
import { initialValue, type Schema, SchemaForm } from "../forms";
import { ActionDialog, Button, Notice, Tick, Ticked } from "../ui";
import { Text } from "./values";

type Doubt = Schemas["Doubt"];

const VERDICTS = {
  done: ["It acted", "Give its result, and the run goes on from there.", "Record the result"],
  retry: [
    "It did nothing: call it again",
    "If it did act, or is still under way, it will act twice.",
    "Call it again",
  ],
  fail: ["It did nothing: fail the step", "It is not called again.", "Fail the step"],
} as const;

type Verdict = keyof typeof VERDICTS;

export function Doubts({ run, doubts }: { run: Schemas["Run"]; doubts: Doubt[] }) {
  const nextStep = run.state === "in_doubt" && run.next_step;
  const [opened, open] = useState<Doubt>();
  return (
    <>
      {doubts.map((doubt) => {
        const resolve = (
          <Button small onClick={() => open(doubt)}>
            Resolve
          </Button>
        );
        return (
          <Notice key={doubt.step} tone="warn" action={resolve}>
            <p>
              The call at <code>{doubt.step}</code> may have acted: <Ticked text={doubt.reason} />
            </p>
            <p>{nextStep}</p>
          </Notice>
        );
      })}
      {opened && <Resolve runId={run.run_id} doubt={opened} onClose={() => open(undefined)} />}
    </>
  );
}

function Resolve({ runId, doubt, onClose }: { runId: string; doubt: Doubt; onClose: () => void }) {
  const schema = doubt.result_schema as Schema;
  const [verdict, setVerdict] = useState<Verdict>();
  const [result, setResult] = useState(initialValue(schema));
  async function act() {
    if (!verdict) return;
    const given = verdict === "done" && { result: result ?? null };
    const body = { verdict, request_id: doubt.request_id, ...given };
    await call(
      api.POST("/api/runs/{run_id}/resolve", { params: { path: { run_id: runId } }, body }),
    );
  }
  return (
    <ActionDialog
      title="What became of this call?"
      verb={verdict ? VERDICTS[verdict][2] : "Resolve"}
      isGrave={verdict === "retry"}
      disabled={!verdict}
      {...{ act, onClose }}
    >
      <Text text={doubt.call} />
      <p>Find out from the system that it called. Your answer cannot be undone.</p>
      {(Object.keys(VERDICTS) as Verdict[]).map((each) => (
        <Tick
          key={each}
          type="radio"
          label={VERDICTS[each][0]}
          hint={VERDICTS[each][1]}
          checked={each === verdict}
          onChange={() => setVerdict(each)}
        />
      ))}
      {verdict === "done" && (
        <SchemaForm schema={schema} label="Its result" value={result} onChange={setResult} />
      )}
    </ActionDialog>
  );
}
