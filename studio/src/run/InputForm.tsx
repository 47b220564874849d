import { Play } from "lucide-react";
import { useEffect, useRef, useState } from "react";
import { api, call, useAction } from "../api";
import { fieldErrors, initialValue, type Schema, SchemaForm } from "../forms";
import { Button, ErrorNotice, Notice } from "../ui";
import { type Caps, FoldedCaps } from "./Caps";

export function InputForm(props: {
  path: string;
  schema: Schema;
  onStart: (runId: string) => void;
}) {
  const [input, setInput] = useState(() => initialValue(props.schema));
  const [caps, setCaps] = useState<Caps>({});
  const [isRepeat, setRepeat] = useState(false);
  const form = useRef<HTMLFormElement>(null);
  // If the answer to a start is lost, trying again must not run the workflow twice.
  const unanswered = useRef<{ body: string; key: string }>(undefined);

  const start = useAction(async () => {
    const body = { workflow: props.path, input, ...caps };
    const text = JSON.stringify(body);
    const isRetry = unanswered.current?.body === text;
    const key =
      (isRetry && unanswered.current?.key) || crypto.getRandomValues(new Uint32Array(4)).join("-");
    unanswered.current = { body: text, key };
    const pending = api.POST("/api/runs", {
      body,
      params: { query: { stream: true }, header: { "idempotency-key": key } },
    });
    const run = await call(pending);
    unanswered.current = undefined;
    setRepeat((await pending).response.status === 200 && !isRetry);
    props.onStart(run.run_id);
  });

  useEffect(() => {
    if (start.error) form.current?.querySelector<HTMLElement>("[aria-invalid=true]")?.focus();
  }, [start.error]);

  const errors = fieldErrors(start.error);
  return (
    <form
      ref={form}
      className="stack"
      onSubmit={(event) => {
        event.preventDefault();
        if (!start.busy) void start.run();
      }}
      onKeyDown={({ key, ctrlKey, metaKey }) => {
        if (key === "Enter" && (ctrlKey || metaKey)) form.current?.requestSubmit();
      }}
    >
      <SchemaForm
        schema={props.schema}
        label="Input"
        value={input}
        onChange={setInput}
        errors={errors}
      />
      <FoldedCaps of="run" caps={caps} onChange={setCaps} />
      {errors.length > 0 ? (
        <Notice tone="bad">Nothing was run. Correct what is marked above.</Notice>
      ) : (
        <ErrorNotice error={start.error} />
      )}
      {isRepeat && !start.error && (
        <Notice>
          This input has the key of an earlier run, so that run is shown and nothing was repeated.
        </Notice>
      )}
      <div className="row">
        <Button type="submit" kind="primary" icon={Play} busy={start.busy}>
          Run
        </Button>
        <span className="muted small">
          <kbd>Ctrl</kbd> <kbd>Enter</kbd>
        </span>
      </div>
    </form>
  );
}
