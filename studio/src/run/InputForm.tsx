import { Play } from "lucide-react";
import { useEffect, useRef, useState } from "react";
import { type Attempt, api, attemptAt, sendOnce, useAction } from "../api";
import { fieldErrors, initialValue, type Schema, SchemaForm } from "../forms";
import { Button, ErrorNotice, Notice } from "../ui";
import { type Caps, FoldedCaps } from "./Caps";
import { useKept } from "./kept";

export function InputForm(props: {
  path: string;
  schema: Schema;
  onStart: (runId: string) => void;
}) {
  const { path } = props;
  const [input, setInput] = useKept(`input ${path}`, () => initialValue(props.schema));
  const [caps, setCaps] = useKept<Caps>(`caps ${path}`, () => ({}));
  // The same input goes with the same key until "Run it again" is pressed, so neither a doubled
  // press, a retry nor coming back to the form starts a second run.
  const [sent, setSent] = useKept<Attempt | undefined>(`sent ${path}`, () => undefined);
  const [repeated, setRepeated] = useState<"request" | "workflow key">();
  const form = useRef<HTMLFormElement>(null);
  const body = { workflow: path, input, ...caps };

  const start = useAction(async (isAnew: boolean) => {
    const attempt = attemptAt(body, isAnew ? undefined : sent);
    setSent(attempt);
    setRepeated(undefined);
    const { data, response } = await sendOnce(attempt, (header) =>
      api.POST("/api/runs", { body, params: { query: { stream: true }, header } }),
    );
    if (response.status === 200) setRepeated(attempt.isNew ? "workflow key" : "request");
    if (data) props.onStart(data.run_id);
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
        if (!start.busy) void start.run(false);
      }}
      onKeyDown={({ key, ctrlKey, metaKey, repeat }) => {
        if (key === "Enter" && (ctrlKey || metaKey) && !repeat) form.current?.requestSubmit();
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
      <div className="row">
        <Button type="submit" kind="primary" icon={Play} busy={start.busy}>
          Run
        </Button>
        <span className="muted small run-keys">
          <kbd>Ctrl</kbd> <kbd>Enter</kbd>
        </span>
      </div>
      {repeated === "workflow key" && (
        <Notice>
          This input has the key of an earlier run, so that run is shown and nothing was repeated.
        </Notice>
      )}
      {repeated === "request" && !attemptAt(body, sent).isNew && (
        <Notice
          action={
            <Button small onClick={() => start.run(true)}>
              Run it again
            </Button>
          }
        >
          This input has been run once, and that run is shown. Running it again makes its calls
          again.
        </Notice>
      )}
    </form>
  );
}
