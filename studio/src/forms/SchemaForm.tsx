import "./forms.css";
import type { Value } from "../json";
import { AnyField } from "./AnyField";
import { type FieldError, FormContext, type Note, type Widget } from "./context";
import { type Schema, shapeOf } from "./schema";

/**
 * The fields for a JSON Schema. Put it in a <form> and submit that: text that is not yet a value,
 * such as half-typed JSON, makes the form invalid. Each field's box has a `data-path`.
 */
export function SchemaForm(props: {
  schema: Schema | boolean;
  /** What `$ref`s point into, if not the schema itself. */
  root?: Schema;
  value: Value;
  onChange: (value: Value) => void;
  errors?: readonly FieldError[];
  widget?: Widget;
  note?: Note;
  /** Shown when the whole value is a single field. */
  label?: string;
  disabled?: boolean;
}) {
  const { schema, value, onChange, errors = [], widget, note, label = "Value" } = props;
  const root = props.root ?? (typeof schema === "object" ? schema : {});
  const field = { schema: shapeOf(schema, root), path: [], label, required: true, value, onChange };
  return (
    <FormContext value={{ root, errors, widget, note }}>
      <fieldset className="schema-form" disabled={props.disabled}>
        <AnyField {...field} bare />
      </fieldset>
    </FormContext>
  );
}
