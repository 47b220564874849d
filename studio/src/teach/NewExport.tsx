import { FileUp } from "lucide-react";
import { useState } from "react";
import useSWR from "swr";
import { useLocation } from "wouter";
import { ApiError, api, call, useAction } from "../api";
import { upload } from "../run/FileForm";
import { type Reading, ReadingOptions, reworded } from "../run/reading";
import { Button, ErrorNotice, Field, Loading, Tick } from "../ui";
import { counted } from "../ui/format";

export function NewExport() {
  const [chosen, setChosen] = useState<{ file: File; at: number }>();
  return (
    <div className="stack">
      <label className="run-drop" data-filled={chosen && true}>
        <FileUp />
        <strong>{chosen?.file.name ?? "Choose a file, or drop it here"}</strong>
        <span className="muted small">
          {chosen ? "Choose another" : "CSV, Excel or JSON, with a text in each row"}
        </span>
        <input
          type="file"
          aria-label="Export"
          onChange={({ target }) => {
            const file = target.files?.[0];
            if (file) setChosen({ file, at: Date.now() });
            target.value = "";
          }}
        />
      </label>
      {chosen && <Columns key={chosen.at} {...chosen} />}
    </div>
  );
}

/** A name that a folder can have on every system. */
const folderName = (text: string) =>
  (text.normalize().match(/[\p{L}\p{Nd}_]+/gu) ?? []).join("-").slice(0, 60);

function Columns({ file, at }: { file: File; at: number }) {
  const [, navigate] = useLocation();
  const [reading, setReading] = useState<Reading>({});
  const [picked, pick] = useState<string>();
  const [typed, type] = useState(file.name.replace(/\.[^.]*$/, ""));
  const preview = useSWR(
    ["export", at, reading],
    async () =>
      call(
        api.POST("/api/teach/preview", { params: { query: reading }, ...(await upload([file])) }),
      ),
    { revalidateOnFocus: false },
  );
  const columns = preview.data?.columns ?? [];
  const column = (columns.find((each) => each.name === picked) ?? columns[0])?.name;
  const name = folderName(typed);
  const start = useAction(async (column: string) => {
    const params = { query: { name, column, ...reading } };
    await call(api.POST("/api/teach", { params, ...(await upload([file])) }));
    navigate(`/teach/${encodeURIComponent(name)}`);
  });
  const asked = preview.error instanceof ApiError ? preview.error.body.parameters : [];
  return (
    <form
      className="stack"
      onSubmit={(event) => {
        event.preventDefault();
        if (column && name) void start.run(column);
      }}
    >
      {preview.isLoading && <Loading />}
      <ErrorNotice error={reworded(preview.error)} />
      {preview.data && (
        <fieldset className="teach-columns">
          <legend className="field-label">
            It has {counted(preview.data.rows, "row")}. Which column holds the text to sort by?
          </legend>
          {columns.map((each) => (
            <Tick
              key={each.name}
              type="radio"
              label={each.name}
              hint={each.examples.join(" · ") || "Empty"}
              checked={each.name === column}
              onChange={() => pick(each.name)}
            />
          ))}
        </fieldset>
      )}
      <ReadingOptions
        reading={reading}
        onChange={setReading}
        asked={(asked as string[] | undefined) ?? []}
        only={["encoding", "sheet", "hidden_rows"]}
      />
      <Field
        label="Name"
        hint={name && `The file and your answers are kept in the project's folder “${name}”.`}
        error={!name && "Give it a name, with letters or digits."}
      >
        {(control) => (
          <input {...control} value={typed} onChange={({ target }) => type(target.value)} />
        )}
      </Field>
      <ErrorNotice error={reworded(start.error)} />
      <div className="row">
        <Button type="submit" kind="primary" disabled={!column || !name} busy={start.busy}>
          Name the labels
        </Button>
      </div>
    </form>
  );
}
