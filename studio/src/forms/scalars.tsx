import { Diff } from "lucide-react";
import { exactNumber, parseJson, same, type Value } from "../json";
import { Button, Segments } from "../ui";
import { count } from "../ui/format";
import { emptied, type FieldProps } from "./context";
import { type Reading, useDraft } from "./draft";
import { Group, Labelled } from "./labels";
import type { Shape } from "./schema";

const plain = (value: Value) =>
  value == null ? "" : typeof value === "string" ? value : JSON.stringify(value);

const placeholder = (schema: Shape) => plain(schema.default ?? schema.examples?.[0]);

const PROSE = /(^|_)(text|body|message|content|description|document|notes?|ticket)$/i;
const LONGEST_LINE = 200;
const EXAMPLES: Record<string, string> = { time: "14:30:00Z", uri: "https://" };

export function TextField(field: FieldProps) {
  const { schema, path } = field;
  const text = plain(field.value);
  const isNeeded = field.required && !schema.nullable && schema.default === undefined;
  const blank = isNeeded ? "" : emptied(field);
  const change = (next: string) => field.onChange(next || blank);
  if (schema.format === "date" && (!text || isDate(text))) {
    return <DateField field={field} type="date" text={text} change={change} />;
  }
  if (schema.format === "date-time" && (!text || (isDate(text.slice(0, 10)) && Date.parse(text)))) {
    const changeTime = (local: string) => change(local && withOffset(local));
    return (
      <DateField
        field={field}
        type="datetime-local"
        text={text && localTime(text)}
        change={changeTime}
      />
    );
  }
  const isProse = schema.maxLength
    ? schema.maxLength > LONGEST_LINE
    : path.length === 0 || (path.length === 1 && PROSE.test(String(path[0])));
  // The limit is not enforced here, because a browser would cut pasted text without a word.
  const length = [...text].length;
  const isNearLimit = schema.maxLength !== undefined && length > schema.maxLength * 0.9;
  const hint = isNearLimit ? `${count(length)} of ${count(schema.maxLength ?? 0)} characters.` : "";
  // Even a short field is a text area, since an <input> would drop the line breaks in its value.
  return (
    <Labelled field={field} hint={hint}>
      {(control) => (
        <textarea
          {...control}
          className={isProse ? "prose" : "line"}
          rows={isProse ? 5 : Math.min(text.split("\n").length, 8)}
          dir="auto"
          placeholder={placeholder(schema) || EXAMPLES[schema.format ?? ""]}
          value={text}
          onChange={(event) => change(event.target.value)}
          onKeyDown={(event) => {
            const { key, shiftKey, ctrlKey, metaKey, nativeEvent } = event;
            if (
              isProse ||
              key !== "Enter" ||
              shiftKey ||
              ctrlKey ||
              metaKey ||
              nativeEvent.isComposing
            )
              return;
            event.preventDefault();
            if (!event.repeat)
              event.currentTarget.form?.querySelector<HTMLElement>("[type=submit]")?.click();
          }}
        />
      )}
    </Labelled>
  );
}

function DateField(props: {
  field: FieldProps;
  type: string;
  text: string;
  change: (text: string) => void;
}) {
  const hasTime = props.type !== "date";
  return (
    <Labelled field={props.field} hint={hasTime ? "In your time zone." : undefined}>
      {(control) => (
        <input
          {...control}
          type={props.type}
          max={hasTime ? "9999-12-31T23:59:59" : "9999-12-31"}
          step={hasTime && props.text.length > 16 ? 1 : undefined}
          value={props.text}
          onChange={(event) => props.change(event.target.value)}
        />
      )}
    </Labelled>
  );
}

const isDate = (text: string) => new Date(text).toJSON()?.slice(0, 10) === text;

function localTime(moment: string) {
  const at = new Date(moment);
  const shifted = new Date(at.getTime() - at.getTimezoneOffset() * 60_000);
  return shifted.toISOString().slice(0, 19).replace(/:00$/, "");
}

function withOffset(local: string) {
  const minutes = -new Date(local).getTimezoneOffset();
  const offset = new Date(Math.abs(minutes) * 60_000).toISOString().slice(11, 16);
  return `${local.padEnd(19, ":00")}${minutes < 0 ? "-" : "+"}${offset}`;
}

const NUMBER = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;
/** A phone's keypad has only its language's decimal mark. `1,250` could mean either, and is refused. */
const HAS_DECIMAL_COMMA = (0.5).toLocaleString(navigator.language).includes(",");
const DECIMAL_COMMA = /^([+-]?\d+),(?!\d{3}$)(\d*)$/;

export function NumberField(field: FieldProps) {
  const { minimum, maximum, type } = field.schema;
  function read(typed: string): Reading {
    const text = HAS_DECIMAL_COMMA ? typed.trim().replace(DECIMAL_COMMA, "$1.$2") : typed.trim();
    if (text === "") return { value: emptied(field) };
    // Text that is no number is passed on as text, so that no earlier number is sent in its place.
    if (!NUMBER.test(text)) {
      return { value: text, problem: "Write a number such as 1200.50, with no commas or units." };
    }
    // JSON has no plus sign, leading zero or bare point.
    const digits = text
      .replace(/^\+?(-?)0*(?=[\d.])/, "$1")
      .replace(/^(-?)\./, (_, sign) => `${sign}0.`);
    return { value: exactNumber(digits.replace(/\.(?!\d)/, "")) };
  }
  const draft = useDraft(field, plain, read);
  const range = minimum !== undefined && maximum !== undefined ? `${minimum} to ${maximum}` : "";
  const { value: typed } = draft.control;
  // A phone's keypad may have no minus key.
  const sign = !(minimum !== undefined && minimum >= 0) && (
    <Button
      className="sign"
      icon={Diff}
      label="Change the sign"
      onClick={() => draft.type(typed.startsWith("-") ? typed.slice(1) : `-${typed}`)}
    />
  );
  return (
    <Labelled field={field} problem={draft.problem}>
      {(control) => (
        <div className="signed">
          <input
            {...control}
            {...draft.control}
            className="short"
            inputMode={type === "integer" ? "numeric" : "decimal"}
            autoComplete="off"
            placeholder={placeholder(field.schema) || range}
          />
          {sign}
        </div>
      )}
    </Labelled>
  );
}

/** Not a checkbox, so that a question which nobody answered is never taken for a no. */
export function BooleanField(field: FieldProps) {
  const { schema, required } = field;
  // Leaving it out would bring its default back.
  const unset = schema.default == null ? emptied(field) : null;
  const options = [
    { value: "true", label: "Yes" },
    { value: "false", label: "No" },
  ];
  if (schema.nullable || (!required && schema.default === undefined)) {
    options.push({ value: "null", label: "Not set" });
  }
  return (
    <Group field={{ ...field, bare: false }}>
      <Segments
        label={`${field.label}: yes or no`}
        options={options}
        value={String(field.value === undefined ? (schema.default ?? null) : field.value)}
        onChange={(value) => field.onChange(value === "null" ? unset : value === "true")}
      />
    </Group>
  );
}

export function ChoiceField(field: FieldProps) {
  const { schema, value } = field;
  const known = schema.choices ?? [];
  const isStray = value != null && !known.some((choice) => same(choice.value, value));
  const choices = isStray ? [...known, { value, title: `${plain(value)} (not allowed)` }] : known;
  const isNeeded = field.required && !schema.nullable;
  const unset = schema.default == null ? "Not set" : `Default (${plain(schema.default)})`;
  const chosen = choices.findIndex((choice) => same(choice.value, value));
  return (
    <Labelled field={field}>
      {(control) => (
        <select
          {...control}
          value={chosen}
          onChange={(event) =>
            field.onChange(choices[Number(event.target.value)]?.value ?? emptied(field))
          }
        >
          <option value={-1} disabled={isNeeded}>
            {isNeeded ? "Choose…" : unset}
          </option>
          {choices.map((choice, index) => (
            <option key={JSON.stringify(choice.value)} value={index}>
              {choice.title ?? plain(choice.value)}
            </option>
          ))}
        </select>
      )}
    </Labelled>
  );
}

export function JsonField(field: FieldProps) {
  function read(text: string): Reading {
    if (text.trim() === "") return { value: emptied(field) };
    try {
      return { value: parseJson(text) };
    } catch (error) {
      const problem =
        error instanceof RangeError
          ? error.message
          : 'This is not JSON yet. Text goes in "quotes".';
      return { value: field.value, problem };
    }
  }
  const draft = useDraft(field, (value) => JSON.stringify(value, null, 2) ?? "", read);
  return (
    <Labelled field={field} problem={draft.problem}>
      {(control) => (
        <textarea
          {...control}
          {...draft.control}
          className="mono"
          rows={3}
          spellCheck={false}
          placeholder={JSON.stringify(field.schema.default) ?? "JSON"}
        />
      )}
    </Labelled>
  );
}
