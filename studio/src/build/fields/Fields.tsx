/** A part of the workflow as a form, generated from the published schema. */

import { createContext, use } from "react";
import { type FieldProps, type Schema, SchemaForm, type Widget } from "../../forms";
import {
  asObject,
  isObject,
  type Json,
  type JsonObject,
  own,
  same,
  type Value,
  valueAt,
} from "../../json";
import type { ControlProps } from "../../ui/controls";
import type { Editor } from "../editor";
import type { Project, Reference } from "../references";
import {
  type Address,
  type Edit,
  type Finding,
  listed,
  type Selection,
  setting,
  startsWith,
} from "../workflow";
import { LabelsInput } from "./LabelsInput";
import { SchemaInput } from "./SchemaInput";
import { ArgumentsInput, ScalarInput, ValueInput } from "./ValueInput";

export type Bench = Project & {
  editor: Editor;
  findings: readonly Finding[];
  select: (selection: Selection) => void;
};

export const BenchContext = createContext<Bench>(undefined as never);
export const useBench = () => use(BenchContext);

type Props = {
  at: Address;
  schema: Schema;
  keys: readonly string[];
  /** The path of the node that these are the keys of. */
  node?: string;
  /** What an expression can read, in the field at this path. */
  references: (path: FieldProps["path"]) => readonly Reference[];
  /** The names that a key can take, where the project or the workflow has a list of them. */
  names?: Record<string, readonly string[]>;
};

const RIVALS = [
  ["case", "default"],
  ["default", "case"],
] as const;

export function Fields(props: Props) {
  const { at, schema, keys } = props;
  const { data, editor, findings, catalogue } = useBench();
  const given = asObject(valueAt(data, at));
  const properties: Record<string, Schema> = {};
  for (const key of keys) properties[key] = asLists(own(schema.properties, key) as Schema);
  const present = keys.filter((key) => Object.hasOwn(given, key));
  const value = Object.fromEntries(
    present.map((key) => [key, shown(properties[key], given[key])]),
  ) as JsonObject;

  function change(next: Value, ...first: Edit[]) {
    const edits = keys.flatMap((key) => {
      let now = own(asObject(next), key);
      if (same(now, own(value, key))) return [];
      const wasAlone =
        properties[key]?.type === "array" && given[key] != null && !Array.isArray(given[key]);
      if (wasAlone && Array.isArray(now) && now.length === 1) [now] = now;
      if (now === undefined && schema.required?.includes(key)) now = null;
      return [setting([...at, key], now)];
    });
    // An edge takes a `case` or is the `default`, so choosing one gives up the other.
    for (const [key, other] of RIVALS) {
      const isChosen = keys.includes(key) && own(asObject(next), key) && !own(given, key);
      if (isChosen && own(given, other) !== undefined)
        edits.push(setting([...at, other], undefined));
    }
    if (edits.length > 0) editor.edit(...first, ...edits);
  }

  const errors = findings
    .filter(
      (each) =>
        each.severity === "error" &&
        startsWith(each.at, at) &&
        keys.includes(String(each.at[at.length])),
    )
    .map((each) => ({
      path: each.at.slice(at.length),
      message: [each.message, each.fix].filter(Boolean).join(": "),
    }));
  const tool = catalogue.tools.find(({ name }) => name === given.tool);

  const widget: Widget = (field) => {
    const key = String(field.path.findLast((step) => typeof step === "string"));
    const { type } = field.schema;
    const names = own(props.names, key);
    const input = () => ({ ...field, references: props.references(field.path) });
    if (field.path.length === 0) return undefined;
    if (key === "labels") {
      const rename = (label: string, to: string, labels: Json) =>
        change({ ...value, labels }, { do: "rename_label", node: props.node ?? "", label, to });
      return () => <LabelsInput {...field} onRename={rename} />;
    }
    if (type === "object" && (key === "schema" || key === "input"))
      return () => <SchemaInput {...field} />;
    if (type === "string" && names)
      return (control) => <NameSelect {...field} {...{ control, names }} />;
    if (key === "args" && tool && (field.value == null || isObject(field.value))) {
      return () => <ArgumentsInput key={tool.name} {...input()} tool={tool} />;
    }
    if (field.schema.variants) {
      const isDuration = field.schema.pattern !== undefined;
      const kind = isDuration ? { references: [] } : { only: "expression" as const };
      return (control) => <ScalarInput {...input()} control={control} {...kind} />;
    }
    if (!type && !field.schema.choices)
      return (control) => (
        <ValueInput {...input()} control={control} isProse={key === "instruction"} />
      );
    return undefined;
  };

  const form = {
    type: "object",
    properties,
    required: schema.required?.filter((key) => keys.includes(key)),
  };
  return (
    <div data-at={JSON.stringify(at)}>
      <SchemaForm schema={form} value={value} onChange={change} errors={errors} widget={widget} />
    </div>
  );
}

/** The format lets one item stand for a list. A form always shows the list. */
function asLists({ anyOf, ...schema }: Schema = {}): Schema {
  const plain = { ...(anyOf?.[0] as Schema | undefined), ...schema };
  if ((plain.maximum ?? 0) >= 1e9) plain.maximum = undefined; // Not a range worth showing.
  if (plain.items) plain.items = asLists(plain.items as Schema);
  if (!plain.properties) return plain;
  const fields = Object.entries(plain.properties).map(([key, each]) => [
    key,
    asLists(each as Schema),
  ]);
  return { ...plain, properties: Object.fromEntries(fields) };
}

const shown = (schema: Schema | undefined, value: Value) =>
  schema?.type === "array" && value != null ? listed(value) : value;

function NameSelect(props: FieldProps & { control: ControlProps; names: readonly string[] }) {
  const { value, names } = props;
  const chosen = value == null ? "" : String(value);
  return (
    <select
      {...props.control}
      value={chosen}
      onChange={(event) => props.onChange(event.target.value || undefined)}
    >
      <option value="">
        {names.length === 0 ? "None to choose from" : props.required ? "Choose…" : "Not set"}
      </option>
      {[...new Set([...names, chosen])].filter(Boolean).map((name) => (
        <option key={name}>{name}</option>
      ))}
    </select>
  );
}

/** Fields that few need, folded away under the names of those in use. */
export function MoreFields(props: Props) {
  const { data } = useBench();
  const given = asObject(valueAt(data, props.at));
  if (props.keys.length === 0) return null;
  const used = props.keys.filter((key) => Object.hasOwn(given, key));
  return (
    <details className="more">
      <summary>
        More settings <span className="muted small">{used.join(", ")}</span>
      </summary>
      <Fields {...props} />
    </details>
  );
}
