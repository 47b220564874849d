import { Braces, Plus, X } from "lucide-react";
import { type ReactNode, useState } from "react";
import { useDraft } from "../../forms/draft";
import {
  asObject,
  isObject,
  type JsonObject,
  parseJson,
  type Value,
  withKey,
  without,
} from "../../json";
import { Button } from "../../ui";
import { listed } from "../workflow";
import { uncommitted } from "./lines";
import { freeName, NameInput, renamed } from "./NameInput";
import type { Valued } from "./ValueInput";

/** Each type, with the keywords that mean nothing once it is another. */
const TYPES: Record<string, { title: string; bound?: [string, string]; own: string[] }> = {
  string: {
    title: "Text",
    bound: ["maxLength", "Most characters"],
    own: ["maxLength", "minLength", "pattern", "format"],
  },
  number: { title: "Number", own: ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"] },
  integer: {
    title: "Whole number",
    own: ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"],
  },
  boolean: { title: "Yes or no", own: [] },
  array: {
    title: "List",
    bound: ["maxItems", "Most items"],
    own: ["items", "maxItems", "minItems"],
  },
  object: { title: "Fields", own: ["properties", "required", "additionalProperties"] },
};
const TEXT = { type: "string", maxLength: 200 };
const FRESH: Record<string, JsonObject> = { string: TEXT, array: { maxItems: 20, items: TEXT } };

const typeOf = (schema: JsonObject) =>
  String(schema.type ?? (schema.properties ? "object" : schema.items ? "array" : ""));

/** A JSON Schema as fields and their types. Other keywords are kept, and edited as JSON. */
export function SchemaInput({ label, value, onChange }: Valued) {
  const [isJson, setIsJson] = useState(false);
  const toggle = (
    <Button
      kind="quiet"
      small
      icon={Braces}
      aria-pressed={isJson}
      label={`Edit ${label} as JSON`}
      onClick={() => setIsJson(!isJson)}
    />
  );
  return (
    <fieldset className="entries" aria-label={label}>
      {isJson ? (
        <div className="entry">
          <JsonInput label={`${label} as JSON`} value={value} onChange={onChange} />
          {toggle}
        </div>
      ) : (
        <Shape label={label} value={value} onChange={onChange} tools={toggle} />
      )}
    </fieldset>
  );
}

function Shape({ label, value, onChange, tools }: Valued & { tools?: ReactNode }) {
  const schema = asObject(value);
  const type = typeOf(schema);
  const known = Object.hasOwn(TYPES, type) ? TYPES[type] : undefined;
  const [keyword, bound] = known?.bound ?? [];
  const set = (key: string, next: Value) => onChange(withKey(schema, key, next));
  function retype(next: string) {
    if (!next) return onChange(undefined);
    const dropped = ["$ref", "enum", "default", ...(known?.own ?? [])].filter(
      (key) => !TYPES[next]?.own.includes(key),
    );
    onChange({ type: next, ...FRESH[next], ...[...dropped, "type"].reduce(without, schema) });
  }
  return (
    <>
      <div className="entry">
        <select
          aria-label={`Type of ${label}`}
          value={known ? type : ""}
          onChange={(event) => retype(event.target.value)}
        >
          <option value="">
            {known || value == null ? "Not set" : String(schema.$ref ?? "As in its JSON")}
          </option>
          {Object.entries(TYPES).map(([name, { title }]) => (
            <option key={name} value={name}>
              {title}
            </option>
          ))}
        </select>
        {keyword && (
          <label className="bound muted small">
            max
            <input
              type="number"
              min={0}
              aria-label={`${bound} of ${label}`}
              title={bound}
              value={String(schema[keyword] ?? "")}
              onChange={({ target }) =>
                set(keyword, target.value ? target.valueAsNumber : undefined)
              }
            />
          </label>
        )}
        {tools}
      </div>
      {type === "array" && (
        <div className="entries nested">
          <span className="muted small">Each item</span>
          <Shape
            label={`an item of ${label}`}
            value={schema.items}
            onChange={(next) => set("items", next)}
          />
        </div>
      )}
      {type === "object" && <Properties label={label} schema={schema} onChange={onChange} />}
    </>
  );
}

function Properties({ label, schema, onChange }: Omit<Valued, "value"> & { schema: JsonObject }) {
  const fields = asObject(schema.properties);
  const required = listed(schema.required);
  function change(properties: JsonObject, names = required) {
    const next = { ...schema, required: names, properties };
    onChange(names.length > 0 || schema.required ? next : without(next, "required"));
  }
  const added = freeName(fields, "field");
  return (
    <>
      {Object.entries(fields).map(([name, field], index) => {
        const others = required.filter((each) => each !== name);
        return (
          <div className="boxed" key={index}>
            <div className="entry">
              <NameInput
                aria-label={`Name of ${name}`}
                name={name}
                taken={Object.keys(fields)}
                onRename={(to) =>
                  change(
                    renamed(fields, name, to),
                    required.map((each) => (each === name ? to : each)),
                  )
                }
              />
              <label className="tick small">
                <input
                  type="checkbox"
                  aria-label={`${name} is required`}
                  checked={required.includes(name)}
                  onChange={({ target }) =>
                    change(fields, target.checked ? [...others, name] : others)
                  }
                />
                required
              </label>
              <Button
                kind="quiet"
                small
                icon={X}
                label={`Remove ${name}`}
                onClick={() => change(without(fields, name), others)}
              />
            </div>
            <Shape
              label={name}
              value={field}
              onChange={(next) => change({ ...fields, [name]: next ?? {} })}
            />
          </div>
        );
      })}
      <div className="entry ends">
        <Button
          small
          icon={Plus}
          aria-label={`Add a field to ${label}`}
          onClick={() => change({ ...fields, [added]: TEXT }, [...required, added])}
        >
          Add a field
        </Button>
      </div>
    </>
  );
}

function JsonInput(field: Valued) {
  const [isValue, setIsValue] = useState(true);
  const { control, problem } = useDraft(
    field,
    (value) => JSON.stringify(value, null, 2) ?? "",
    (text) => {
      try {
        const value = text.trim() ? parseJson(text) : undefined;
        setIsValue(value === undefined || isObject(value));
        if (value === undefined || isObject(value)) return { value };
      } catch {
        setIsValue(false);
      }
      return { value: field.value, problem: "This is not a JSON object yet, so it is not kept." };
    },
  );
  return (
    <div className="stack tight">
      <textarea
        {...control}
        {...uncommitted(!isValue)}
        className="mono"
        aria-label={field.label}
        aria-invalid={Boolean(problem)}
        spellCheck={false}
      />
      {problem && <p className="field-error">{problem}</p>}
    </div>
  );
}
