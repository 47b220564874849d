import { Plus, X } from "lucide-react";
import { useState } from "react";
import {
  asObject,
  isNumber,
  isObject,
  type Json,
  own,
  parseJson,
  same,
  type Value,
  withKey,
  without,
} from "../../json";
import { Button, Field } from "../../ui";
import type { ControlProps } from "../../ui/controls";
import type { Reference } from "../references";
import { type Catalogue, listed } from "../workflow";
import { ExpressionInput } from "./ExpressionInput";
import { freeName, NameInput, renamed } from "./NameInput";

export type Valued = { label: string; value: Value; onChange: (value: Value) => void };

type Props = Valued & {
  references: readonly Reference[];
  control?: Partial<ControlProps>;
  /** A condition, or a value that must be a string, so that `12` is not read as a number. */
  only?: "expression" | "text";
  isProse?: boolean;
  /** It cannot become fields or a list. */
  isScalar?: boolean;
};

const LITERAL = /^(true|false|null|-?(0|[1-9]\d*)(\.\d+)?)$/;

/** As YAML would read it: `12` is a number, and `"12"` is text. */
function read(text: string): Value {
  if (LITERAL.test(text.trim())) return parseJson(text);
  const quoted = text.match(/^"(.*)"$/)?.[1];
  return quoted && LITERAL.test(quoted.trim()) ? quoted : text || undefined;
}

const write = (value: Value) =>
  typeof value === "string" && !LITERAL.test(value.trim()) ? value : (JSON.stringify(value) ?? "");

export function ScalarInput({ label, value, onChange, references, control, only, isProse }: Props) {
  const [typed, setTyped] = useState<string>();
  const meaning = (text: string) => (only ? text || undefined : read(text));
  const plain = only && typeof value === "string" ? value : value === null ? "" : write(value);
  return (
    <ExpressionInput
      {...control}
      aria-label={control?.id ? undefined : label}
      placeholder={value === null ? "null" : undefined}
      references={references}
      isProse={isProse}
      isExpression={only === "expression"}
      text={typed !== undefined && same(meaning(typed) ?? null, value ?? null) ? typed : plain}
      onText={(text) => {
        setTyped(text);
        onChange(meaning(text));
      }}
    />
  );
}

/** Any value: a text or an expression, or fields or a list of such values. */
export function ValueInput(props: Props) {
  const { label, value, onChange, references } = props;
  const kind = Array.isArray(value) ? "list" : isObject(value) ? "fields" : "one";
  function become(next: string) {
    const items = isObject(value) ? Object.values(value) : listed(value);
    const fields = items.map((item, index) => [`field_${index + 1}`, item]);
    onChange(
      next === "list" ? items : next === "fields" ? Object.fromEntries(fields) : (items[0] ?? null),
    );
  }
  const menu = (
    <select
      className="variant"
      aria-label={`Kind of ${label}`}
      value={kind}
      onChange={(event) => become(event.target.value)}
    >
      <option value="one">Value</option>
      <option value="fields">Fields</option>
      <option value="list">List</option>
    </select>
  );
  if (kind === "one") {
    return (
      <div className="entry">
        <ScalarInput {...props} />
        {!props.isScalar && menu}
      </div>
    );
  }
  const [object, items] = [asObject(value), listed(value)];
  const add = () =>
    onChange(kind === "list" ? [...items, null] : { ...object, [freeName(object, "field")]: null });
  const remover = (name: string, rest: Json) => (
    <Button kind="quiet" small icon={X} label={`Remove ${name}`} onClick={() => onChange(rest)} />
  );
  return (
    <fieldset className="entries" aria-label={label}>
      {kind === "list" &&
        items.map((item, index) => (
          <div className="entry" key={index}>
            <ValueInput
              label={`${label} ${index + 1}`}
              references={references}
              value={item}
              onChange={(next) => onChange(items.with(index, next ?? null))}
            />
            {remover(`${label} ${index + 1}`, items.toSpliced(index, 1))}
          </div>
        ))}
      {Object.entries(object).map(([name, item], index) => (
        <div className="boxed" key={index}>
          <div className="entry">
            <NameInput
              aria-label={`Name of ${name}`}
              name={name}
              taken={Object.keys(object)}
              onRename={(to) => onChange(renamed(object, name, to))}
            />
            {remover(name, without(object, name))}
          </div>
          <ValueInput
            label={`Value of ${name}`}
            references={references}
            value={item}
            onChange={(next) => onChange({ ...object, [name]: next ?? null })}
          />
        </div>
      ))}
      <div className="entry ends">
        <Button small icon={Plus} aria-label={`Add to ${label}`} onClick={add}>
          Add
        </Button>
        {menu}
      </div>
    </fieldset>
  );
}

/** A field for each argument of a tool, and for each that is given though the tool lacks it. */
export function ArgumentsInput(props: Props & { tool: Catalogue["tools"][0] }) {
  const { onChange, references } = props;
  const given = asObject(props.value);
  const { properties, required } = asObject(props.tool.arguments as Json);
  // One that the tool lacks keeps its field while it is emptied and typed again.
  const [first] = useState(Object.keys(given));
  const names = [
    ...new Set([...Object.keys(asObject(properties)), ...first, ...Object.keys(given)]),
  ];
  return (
    <fieldset className="entries nested" aria-label={props.label}>
      {names.length === 0 && <p className="muted small">This tool takes no arguments.</p>}
      {names.map((name) => {
        const schema = own(asObject(properties), name);
        const { type, description } = asObject(schema);
        const value = own(given, name);
        const isText = type === "string" && (value === undefined || typeof value === "string");
        const isSimple =
          isText ||
          ((typeof value !== "object" || isNumber(value)) &&
            ["number", "integer", "boolean"].includes(String(type)));
        const notes = [listed(type).join(" or "), !listed(required).includes(name) && "optional"];
        const aside =
          schema === undefined ? "not among its arguments" : notes.filter(Boolean).join(", ");
        return (
          <Field
            key={name}
            label={name}
            hint={description as string}
            aside={<span className="muted small">{aside}</span>}
          >
            {(control) => (
              <ValueInput
                isScalar={isSimple}
                label={name}
                control={control}
                only={isText ? "text" : undefined}
                references={references}
                value={value}
                onChange={(next) => onChange(withKey(given, name, next))}
              />
            )}
          </Field>
        );
      })}
    </fieldset>
  );
}
