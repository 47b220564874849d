import { Plus, X } from "lucide-react";
import { useState } from "react";
import { asObject, own, type Value, withKey } from "../json";
import { Button } from "../ui";
import { words } from "../ui/format";
import { AnyField } from "./AnyField";
import { type FieldProps, useForm } from "./context";
import { Container } from "./labels";
import { fresh, type Schema, shapeOf } from "./schema";

export function ObjectField(field: FieldProps) {
  const { schema, path, onChange } = field;
  const { root } = useForm();
  const object = asObject(field.value);
  const properties = Object.entries(schema.properties ?? {}).filter(([, each]) => each !== false);
  const named = new Set(properties.map(([key]) => key));
  const others = [...new Set([...Object.keys(object), ...(schema.required ?? [])])].filter(
    (key) => !named.has(key),
  );
  const otherSchema =
    Object.values(schema.patternProperties ?? {})[0] ?? schema.additionalProperties;
  const otherShape = shapeOf(otherSchema, root);
  const set = (key: string, value: Value) => onChange(withKey(object, key, value));

  return (
    <Container field={field} shown={[...named, ...others]}>
      {properties.map(([key, property]) => {
        const shape = shapeOf(property, root);
        return (
          <AnyField
            key={key}
            schema={shape}
            path={[...path, key]}
            label={titleOf(property) ?? words(key)}
            required={schema.required?.includes(key) ?? false}
            value={own(object, key)}
            onChange={(value) => set(key, value)}
          />
        );
      })}
      {others.map((key) => (
        <AnyField
          key={key}
          schema={otherShape}
          path={[...path, key]}
          label={key}
          required
          tools={
            <Button
              kind="quiet"
              small
              icon={X}
              label={`Remove ${key}`}
              onClick={() => set(key, undefined)}
            />
          }
          value={own(object, key)}
          onChange={(value) => set(key, value ?? null)}
        />
      ))}
      {typeof otherSchema === "object" && (
        <NewKey
          label={field.label}
          isTaken={(key) => named.has(key) || others.includes(key)}
          onAdd={(key) => set(key, fresh(otherShape, root) ?? null)}
        />
      )}
    </Container>
  );
}

/** A title reached through `$ref` names the type and not the field, so it is not used. */
const titleOf = (property: Schema | boolean) =>
  typeof property === "object" ? property.title : undefined;

function NewKey(props: {
  label: string;
  isTaken: (key: string) => boolean;
  onAdd: (key: string) => void;
}) {
  const [text, setText] = useState("");
  const key = text.trim();
  const isTaken = props.isTaken(key);
  function add() {
    if (!key || isTaken) return;
    props.onAdd(key);
    setText("");
  }
  return (
    <div className="row">
      <input
        className="grow"
        aria-label={`New name in ${props.label}`}
        aria-invalid={isTaken}
        placeholder="Name"
        value={text}
        onChange={(event) => setText(event.target.value)}
        onKeyDown={(event) => {
          if (event.key !== "Enter") return;
          event.preventDefault();
          add();
        }}
      />
      <Button
        icon={Plus}
        aria-label={`Add to ${props.label}`}
        disabled={!key || isTaken}
        onClick={add}
      >
        Add
      </Button>
      {isTaken && <span className="field-error">That name is taken.</span>}
    </div>
  );
}
