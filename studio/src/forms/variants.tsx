import { useState } from "react";
import { isObject, same, type Value } from "../json";
import { words } from "../ui/format";
import { AnyField } from "./AnyField";
import { emptied, type FieldProps, useForm } from "./context";
import type { Placed } from "./labels";
import { fit, fresh, type Schema, type Shape, shapeOf } from "./schema";

const TYPE_NAMES: Record<string, string> = {
  string: "Text",
  number: "Number",
  integer: "Whole number",
  boolean: "Yes or no",
  array: "List",
  object: "Fields",
};

/** A value that may take one of several shapes, with a menu to say which. */
export function VariantField(field: FieldProps & Placed) {
  const { variants = [], description, nullable } = field.schema;
  const { root } = useForm();
  const [picked, setPicked] = useState<{ index: number; value?: Value }>();
  const { value } = field;
  const fits = variants.map((variant) => (value == null ? 0 : fit(variant, value, root)));
  const best = Math.max(...fits);
  // A pick stands while its value is being typed, unless a value of another shape takes its place.
  const isKept =
    picked && (best === 0 || same(picked.value, value) || (fits[picked.index] ?? 0) >= 1);
  const index = isKept ? picked.index : fits.indexOf(best);
  const variant = variants[index] ?? {};

  function pick(next: number) {
    setPicked({ index: next });
    field.onChange(fresh(variants[next] ?? {}, root) ?? emptied(field));
  }
  const menu = (
    <select
      className="variant"
      aria-label={`Kind of ${field.label}`}
      value={index}
      onChange={(event) => pick(Number(event.target.value))}
    >
      {variants.map((each, position) => (
        <option key={position} value={position}>
          {nameOf(each, root)}
        </option>
      ))}
    </select>
  );
  return (
    <AnyField
      {...field}
      key={index}
      bare={false}
      schema={{ ...variant, description: description ?? variant.description, nullable }}
      tools={
        <>
          {menu}
          {field.tools}
        </>
      }
      onChange={(next) => {
        setPicked({ index, value: next });
        // The constants that tell this variant from the others go in with its first field.
        const start = value == null ? fresh(variant, root) : undefined;
        field.onChange(isObject(start) && isObject(next) ? { ...start, ...next } : next);
      }}
    />
  );
}

function nameOf(variant: Shape, root: Schema): string {
  if (variant.title) return variant.title;
  if (variant.choices)
    return variant.choices.length === 1 ? String(variant.choices[0]?.value) : "A choice";
  const properties = Object.entries(variant.properties ?? {});
  const tag = properties
    .map(([, each]) => shapeOf(each, root).choices)
    .find((choices) => choices?.length === 1);
  if (tag) return words(String(tag[0]?.value));
  const keys = variant.required ?? properties.map(([key]) => key);
  if (keys.length > 0) return words(keys.slice(0, 3).join(", "));
  return variant.format ? words(variant.format) : (TYPE_NAMES[variant.type ?? ""] ?? "JSON");
}
