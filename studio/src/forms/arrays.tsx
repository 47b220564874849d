import { ArrowUp, Plus, X } from "lucide-react";
import { useState } from "react";
import { type Json, same } from "../json";
import { Button } from "../ui";
import { count } from "../ui/format";
import { AnyField } from "./AnyField";
import { type FieldProps, useForm } from "./context";
import { Container, Group } from "./labels";
import { fresh, shapeOf } from "./schema";

/** A long list is drawn this many items at a time, or every keystroke would be slow. */
const PAGE = 50;

export function ListField(field: FieldProps) {
  const { schema, path, onChange } = field;
  const { root } = useForm();
  const [limit, setLimit] = useState(PAGE);
  const items = Array.isArray(field.value) ? field.value : [];
  const fixed = schema.prefixItems?.length ?? 0;
  const shapeAt = (index: number) => shapeOf(schema.prefixItems?.[index] ?? schema.items, root);
  const most = schema.maxItems ?? (schema.items === false ? fixed : Number.POSITIVE_INFINITY);
  const shown = [...items.slice(0, limit).keys()];

  function item(index: number) {
    const label = `${field.label} ${index + 1}`;
    const moveUp = () =>
      onChange(items.toSpliced(index - 1, 2, ...items.slice(index - 1, index + 1).reverse()));
    const remove = () => onChange(items.toSpliced(index, 1));
    const tools = index >= fixed && (
      <>
        {index > fixed && (
          <Button kind="quiet" small icon={ArrowUp} label={`Move ${label} up`} onClick={moveUp} />
        )}
        <Button kind="quiet" small icon={X} label={`Remove ${label}`} onClick={remove} />
      </>
    );
    return (
      <AnyField
        key={index}
        schema={shapeAt(index)}
        path={[...path, index]}
        label={label}
        required
        tools={tools}
        value={items[index]}
        onChange={(value) => onChange(items.with(index, value ?? null))}
      />
    );
  }

  const add = () => onChange([...items, fresh(shapeAt(items.length), root) ?? null]);
  return (
    <Container field={field} shown={shown}>
      {shown.map(item)}
      {items.length > limit ? (
        <Button small onClick={() => setLimit(limit + PAGE)}>
          Show more ({count(items.length - limit)} left)
        </Button>
      ) : (
        items.length < most && (
          <Button small icon={Plus} aria-label={`Add to ${field.label}`} onClick={add}>
            Add
          </Button>
        )
      )}
    </Container>
  );
}

/** Any number of a fixed set of values. */
export function ChoicesField(field: FieldProps) {
  const { root } = useForm();
  const given = field.value ?? field.schema.default;
  const chosen = Array.isArray(given) ? given : [];
  const known = shapeOf(field.schema.items, root).choices ?? [];
  const strays = chosen.filter((value) => !known.some((choice) => same(choice.value, value)));
  const toggle = (value: Json, isOn: boolean) =>
    field.onChange(isOn ? [...chosen, value] : chosen.filter((other) => !same(other, value)));
  return (
    <Group field={field}>
      <div className="row choices">
        {[...known, ...strays.map((value) => ({ value, title: undefined }))].map(
          ({ value, title }) => (
            <label key={JSON.stringify(value)}>
              <input
                type="checkbox"
                checked={chosen.some((other) => same(other, value))}
                onChange={(event) => toggle(value, event.target.checked)}
              />
              {title ?? (typeof value === "string" ? value : JSON.stringify(value))}
            </label>
          ),
        )}
      </div>
    </Group>
  );
}
