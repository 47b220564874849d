import { FileUp, Play } from "lucide-react";
import { useState } from "react";
import useSWR from "swr";
import { useLocation } from "wouter";
import { api, call, useAction, useSendOnce } from "../api";
import type { Schema } from "../forms";
import { Button, ErrorNotice, Loading, Tick } from "../ui";
import { count, counted } from "../ui/format";
import { type Caps, FoldedCaps } from "./Caps";
import { FilePreview } from "./FilePreview";
import { useKept } from "./kept";
import { type Reading, ReadingOptions, reworded } from "./reading";

type Workflow = { path: string; schema: Schema };
type Chosen = { files: File[]; at: number };

export function FileForm(props: Workflow) {
  const [chosen, setChosen] = useKept<Chosen | undefined>(`files ${props.path}`, () => undefined);
  return (
    <div className="stack">
      <label className="run-drop" data-filled={chosen && true}>
        <FileUp />
        <strong>{chosen ? named(chosen.files) : "Choose files, or drop them here"}</strong>
        <span className="muted small">
          {chosen
            ? "Choose others"
            : "One table (CSV, Excel or JSON), or any number of mails, PDFs, photos, Word files and e-invoices"}
        </span>
        <input
          type="file"
          aria-label="File of inputs"
          multiple
          onChange={({ target }) => {
            const files = [...(target.files ?? [])];
            if (files.length > 0) setChosen({ files, at: Date.now() });
            target.value = ""; // So that the same file can be chosen again once it is mended.
          }}
        />
      </label>
      {chosen && <Options key={chosen.at} {...props} {...chosen} />}
    </div>
  );
}

function Options({ path, schema, files, at }: Workflow & Chosen) {
  const [, navigate] = useLocation();
  const [reading, setReading] = useKept<Reading>(`reading ${at}`, () => ({}));
  const [mapping, setMapping] = useKept<Record<string, string>>(`mapping ${at}`, () => ({}));
  const [caps, setCaps] = useKept<Caps>(`caps ${at}`, () => ({}));
  const [again, setAgain] = useState(false);

  const once = useSendOnce();

  const map = Object.entries(mapping).map(([field, column]) => `${field}=${column}`);
  const query = { workflow: path, map, ...reading };
  const preview = useSWR(
    ["preview", at, query],
    async () =>
      call(api.POST("/api/batches/preview", { params: { query }, ...(await upload(files)) })),
    { keepPreviousData: true, revalidateOnFocus: false },
  );
  const start = useAction(async () => {
    const asked = { ...query, ...caps, again };
    const form = await upload(files);
    const batch = await once([asked, files.map(({ name, size }) => [name, size])], (header) =>
      call(api.POST("/api/batches", { params: { query: asked, header }, ...form })),
    );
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
        if (isReady && !start.busy) void start.run();
      }}
    >
      <ErrorNotice error={preview.error} />
      {data && <FilePreview preview={data} schema={schema} mapping={mapping} onMap={setMapping} />}
      <ReadingOptions
        reading={reading}
        onChange={setReading}
        asked={data?.error?.parameters ?? []}
      />
      <FoldedCaps of="batch" caps={caps} onChange={setCaps} />
      <Tick
        label="Run every row again"
        hint="This makes calls that were made before. Otherwise a file carries on where it stopped, and no call is repeated."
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
          {isReady
            ? `Run ${counted(data.rows, "row")}`
            : files.length > 1
              ? "Run the files"
              : "Run the file"}
        </Button>
      </div>
    </form>
  );
}

/** A browser will not read a file that changed after it was chosen, and calls that a network fault. */
export async function upload(files: File[]) {
  const form = new FormData();
  for (const file of files) {
    await file
      .slice(0, 1)
      .arrayBuffer()
      .catch(() => {
        throw new Error(`${file.name} has changed or moved. Choose it again.`);
      });
    form.append("files", file);
  }
  return { body: {}, bodySerializer: () => form };
}

function named([first, ...others]: File[]) {
  return others.length > 0 ? `${first?.name} and ${count(others.length)} more` : first?.name;
}
