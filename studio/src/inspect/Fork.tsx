import { Plus, X } from "lucide-react";
import { useId, useState } from "react";
import { useLocation } from "wouter";
import { api, call, type Schemas, useSendOnce, useWorkflows } from "../api";
import { SchemaForm } from "../forms";
import type { Value } from "../json";
import { ActionDialog, Button, Field, Tick } from "../ui";
import { useAddress } from "../ui/address";
import { TakenOver } from "./watched";

type Replacement = { id: number; step: string; value: Value };

export function Fork(props: {
  run: Schemas["Run"];
  progress: Schemas["Progress"];
  onClose: () => void;
}) {
  const { run } = props;
  const [, navigate] = useLocation();
  const [read] = useAddress();
  const [at, setAt] = useState((read("step") ?? run.error_step ?? "").replace(/\[\d*\]$/, ""));
  const [workflow, setWorkflow] = useState<string>();
  const [allowsEffects, setAllowsEffects] = useState(false);
  const [replaced, setReplaced] = useState<Replacement[]>([]);
  const nodes = useId();
  const once = useSendOnce();

  async function act() {
    const set = Object.fromEntries(replaced.map(({ step, value }) => [step, value ?? null]));
    const asked = { at, workflow, set, allow_effects: allowsEffects };
    const path = { run_id: run.run_id };
    const body = { ...asked, version: run.version };
    const fork = await once([path, asked], (header) =>
      call(api.POST("/api/runs/{run_id}/fork", { params: { path, header }, body })),
    );
    navigate(`/runs/${fork.run_id}`);
  }
  const edit = (id: number, change: Partial<Replacement>) =>
    setReplaced(replaced.map((each) => (each.id === id ? { ...each, ...change } : each)));
  const add = () =>
    setReplaced([...replaced, { id: (replaced.at(-1)?.id ?? 0) + 1, step: "", value: undefined }]);
  const stepInput = (value: string, onChange: (step: string) => void) => (control: object) => (
    <input
      {...control}
      required
      list={nodes}
      value={value}
      onChange={(event) => onChange(event.target.value)}
    />
  );
  return (
    <ActionDialog
      title="Fork this run"
      verb={allowsEffects ? "Fork, and make its calls" : "Fork"}
      isGrave={allowsEffects}
      act={act}
      onClose={props.onClose}
    >
      <p>A new run keeps the results before one step, and runs the rest again.</p>
      <datalist id={nodes}>
        {Object.keys(props.progress.nodes).map((node) => (
          <option key={node} value={node} />
        ))}
      </datalist>
      <Field label="Run again from">{stepInput(at, setAt)}</Field>
      <WorkflowField value={workflow} onChange={setWorkflow} />
      {replaced.map(({ id, step, value }) => {
        const remove = () => setReplaced(replaced.filter((each) => each.id !== id));
        const aside = <Button kind="quiet" small icon={X} label="Remove" onClick={remove} />;
        return (
          <div key={id} className="stack tight">
            <Field label="Replace the result of" aside={aside}>
              {stepInput(step, (next) => edit(id, { step: next }))}
            </Field>
            <SchemaForm
              schema={{}}
              label="With this JSON"
              value={value}
              onChange={(next) => edit(id, { value: next })}
            />
          </div>
        );
      })}
      <div className="row">
        <Button small icon={Plus} onClick={add}>
          Replace an earlier result
        </Button>
      </div>
      <Tick
        label="Make calls that change things"
        hint="The fork takes over from this run. The chosen step's call is made even if it was before; later ones only if they are new. Without this, such a call gets the original's result if its arguments are the same, and otherwise fails."
        checked={allowsEffects}
        onChange={setAllowsEffects}
      />
      {allowsEffects && <TakenOver progress={props.progress} />}
    </ActionDialog>
  );
}

export function WorkflowField(props: {
  value: string | undefined;
  onChange: (path: string | undefined) => void;
}) {
  const files = useWorkflows().data ?? [];
  return (
    <Field label="Workflow">
      {(control) => (
        <select
          {...control}
          value={props.value ?? ""}
          onChange={(event) => props.onChange(event.target.value || undefined)}
        >
          <option value="">As it was when the run began</option>
          {files.map(({ path }) => (
            <option key={path} value={path}>
              {path}, as it is now
            </option>
          ))}
        </select>
      )}
    </Field>
  );
}
