import { Plus, X } from "lucide-react";
import { isObject, type Json } from "../../json";
import { Button } from "../../ui";
import { listed } from "../workflow";
import { freeName, NameInput } from "./NameInput";
import type { Valued } from "./ValueInput";

type Row = [label: Json, description: Json];

/** Labels stay a list until one is given a description. */
export function LabelsInput({
  label,
  value,
  onChange,
  onRename,
}: Valued & { onRename: (from: string, to: string, labels: Json) => void }) {
  const rows: Row[] = isObject(value)
    ? Object.entries(value)
    : listed(value).map((each) => [each, ""]);
  const names = rows.map(([name]) => String(name));
  function written(next: Row[]): Json {
    const isMapping = isObject(value) || next.some(([, description]) => description);
    return isMapping ? Object.fromEntries(next) : next.map(([name]) => name);
  }
  const change = (next: Row[]) => onChange(written(next));
  const add = () => change([...rows, [freeName(Object.fromEntries(rows), "label"), ""]]);
  return (
    <fieldset className="entries" aria-label={label}>
      {rows.map(([name, description], index) => (
        <div className="boxed" key={index}>
          <div className="entry">
            <NameInput
              aria-label={`Label ${index + 1}`}
              name={String(name)}
              taken={names}
              onRename={(to) =>
                onRename(String(name), to, written(rows.with(index, [to, description])))
              }
            />
            <Button
              kind="quiet"
              small
              icon={X}
              label={`Remove ${name}`}
              onClick={() => change(rows.toSpliced(index, 1))}
            />
          </div>
          <textarea
            className="line"
            rows={1}
            aria-label={`Description of ${name}`}
            placeholder="When it applies"
            value={String(description ?? "")}
            onChange={(event) => change(rows.with(index, [name, event.target.value]))}
          />
        </div>
      ))}
      <div className="entry ends">
        <Button small icon={Plus} aria-label={`Add to ${label}`} onClick={add}>
          Add
        </Button>
      </div>
    </fieldset>
  );
}
