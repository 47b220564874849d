import { ApiError, type Schemas } from "../api";
import type { Schema } from "../forms/schema";
import { isObject, own } from "../json";
import { ErrorNotice, Notice, Ticked } from "../ui";
import { count, counted } from "../ui/format";
import { reworded } from "./reading";

type Mapping = Record<string, string>;

export function FilePreview(props: {
  preview: Schemas["BatchPreview"];
  schema: Schema;
  mapping: Mapping;
  onMap: (mapping: Mapping) => void;
}) {
  const { preview, mapping } = props;
  const { rows, bad_rows, error, columns, sample } = preview;
  const problems = sample.filter((row) => row.error);
  const first = sample.find((row) => !row.error)?.input;
  const fields = Object.entries(preview.mapping).map(([name, column]) => {
    const isFed = Object.entries(preview.mapping).some(
      ([other, each]) => each && `${other}.`.startsWith(`${name}.`),
    );
    const isNeeded = props.schema.required?.includes(name) ?? false;
    return {
      name,
      column,
      isNeeded,
      isMissing: Boolean(error) && isNeeded && !isFed,
      example: exampleOf(first, name),
    };
  });
  return (
    <>
      {error && <ErrorNotice error={reworded(new ApiError(422, error))} />}
      <Warnings warnings={preview.warnings} />
      {fields.length > 0 && columns.length > 0 && (
        <table className="run-mapping stacked">
          <thead>
            <tr>
              <th>Field</th>
              <th>Column</th>
              <th>First good row</th>
            </tr>
          </thead>
          <tbody>
            {fields.map(({ name, isNeeded, isMissing, column, example }) => (
              <tr key={name}>
                <td className="mono">{name}</td>
                <td>
                  <select
                    aria-label={`Column for ${name}`}
                    aria-invalid={isMissing}
                    value={own(mapping, name) ?? column ?? ""}
                    onChange={(event) => props.onMap({ ...mapping, [name]: event.target.value })}
                  >
                    {(!isNeeded || !column) && (
                      <option value="">{isMissing ? "Choose…" : "No column"}</option>
                    )}
                    {columns.map((each) => (
                      <option key={each} value={each}>
                        {each}
                      </option>
                    ))}
                  </select>
                </td>
                <td className="muted truncate" title={example}>
                  {example}
                </td>
              </tr>
            ))}
          </tbody>
        </table>
      )}
      {bad_rows > 0 && (
        <Notice tone="warn">
          <strong>
            {count(bad_rows)} of {counted(rows, "row")} will fail.
          </strong>{" "}
          {bad_rows < rows && "The others will run."}
          <ul className="run-problems">
            {problems.map(({ where, error }) => (
              <li key={where}>
                {where}: <Ticked text={error ?? ""} />
              </li>
            ))}
            {bad_rows > problems.length && <li>and {count(bad_rows - problems.length)} more</li>}
          </ul>
        </Notice>
      )}
    </>
  );
}

function exampleOf(input: unknown, field: string): string {
  const value = field.split(".").reduce((at, key) => (isObject(at) ? own(at, key) : at), input);
  if (value === undefined) return "";
  return (typeof value === "string" ? value : JSON.stringify(value)).slice(0, 200);
}

export function Warnings({ warnings }: { warnings: string[] }) {
  if (warnings.length === 0) return null;
  return (
    <Notice tone="warn">
      {[...new Set(warnings)].map((warning) => (
        <p key={warning}>
          <Ticked text={warning} />
        </p>
      ))}
    </Notice>
  );
}
