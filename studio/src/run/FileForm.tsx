import { FileUp, Play } from "lucide-react";
import { useState } from "react";
import useSWR from "swr";
import { useLocation } from "wouter";
import { api, call, useAction } from "../api";
import type { Schema } from "../forms";
import { Button, ErrorNotice, Loading, Tick } from "../ui";
import { counted } from "../ui/format";
import { type Caps, FoldedCaps } from "./Caps";
import { FilePreview } from "./FilePreview";
import { type Reading, ReadingOptions, reworded } from "./reading";

const FORMATS = ".csv,.tsv,.tab,.xlsx,.xlsm,.json,.jsonl,.ndjson,.txt,.text,.md,.eml,.log,.pdf";

type Workflow = { path: string; schema: Schema };

export function FileForm(props: Workflow) {
  const [chosen, setChosen] = useState<{ file: File; at: number }>();
  return (
    <div className="stack">
      <label className="run-drop" data-filled={chosen && true}>
        <FileUp />
        <strong>{chosen?.file.name ?? "Choose a file, or drop one here"}</strong>
        <span className="muted small">
          {chosen ? "Choose another" : "CSV, Excel or JSON, with an input in each row"}
        </span>
        <input
          type="file"
          aria-label="File of inputs"
          accept={FORMATS}
          onChange={({ target }) => {
            const file = target.files?.[0];
            if (file) setChosen({ file, at: Date.now() });
            target.value = ""; // So that the same file can be chosen again once it is mended.
          }}
        />
      </label>
      {chosen && <Chosen key={chosen.at} {...props} {...chosen} />}
    </div>
  );
}

function Chosen({ path, schema, file, at }: Workflow & { file: File; at: number }) {
  const [, navigate] = useLocation();
  const [reading, setReading] = useState<Reading>({});
  const [mapping, setMapping] = useState<Record<string, string>>({});
  const [caps, setCaps] = useState<Caps>({});
  const [again, setAgain] = useState(false);

  const map = Object.entries(mapping).flatMap(([field, column]) =>
    column ? `${field}=${column}` : [],
  );
  const query = { workflow: path, filename: file.name, map, ...reading };
  const preview = useSWR(
    ["preview", at, query],
    async () =>
      call(api.POST("/api/batches/preview", { params: { query }, ...(await upload(file)) })),
    { keepPreviousData: true, revalidateOnFocus: false },
  );
  const start = useAction(async () => {
    const params = { query: { ...query, ...caps, again } };
    const batch = await call(api.POST("/api/batches", { params, ...(await upload(file)) }));
    navigate(`/batches/${batch.batch_id}`);
  });

  const { data } = preview;
  if (!data && !preview.error) return <Loading />;
  const isReady = data && !data.error && !preview.error && !preview.isValidating && data.rows > 0;
  return (
    <form
      className="stack"
      onSubmit={(event) => {
        event.preventDefault();
        if (isReady) void start.run();
      }}
    >
      <ErrorNotice error={preview.error} />
      {data && <FilePreview preview={data} schema={schema} mapping={mapping} onMap={setMapping} />}
      <ReadingOptions reading={reading} onChange={setReading} asked={data?.error?.fix ?? ""} />
      <FoldedCaps of="batch" caps={caps} onChange={setCaps} />
      <Tick
        label="Run every row again"
        hint="Otherwise a file that was run before carries on where it stopped, and no call is repeated."
        checked={again}
        onChange={setAgain}
      />
      <ErrorNotice error={reworded(start.error)} />
      <div className="row">
        <Button
          type="submit"
          kind="primary"
          icon={Play}
          disabled={!isReady}
          busy={start.busy || preview.isValidating}
        >
          {isReady ? `Run ${counted(data.rows, "row")}` : "Run the file"}
        </Button>
      </div>
    </form>
  );
}

/** A browser will not read a file that changed after it was chosen, and calls that a network fault. */
async function upload(file: File) {
  await file
    .slice(0, 1)
    .arrayBuffer()
    .catch(() => {
      throw new Error(`${file.name} has changed or moved. Choose it again.`);
    });
  return {
    body: "",
    bodySerializer: () => file,
    headers: { "Content-Type": "application/octet-stream" },
  };
}
