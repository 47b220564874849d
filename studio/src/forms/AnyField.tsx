import type { ComponentType } from "react";
import { isObject } from "../json";
import { ChoicesField, ListField } from "./arrays";
import { type FieldProps, useForm } from "./context";
import { Labelled, type Placed } from "./labels";
import { ObjectField } from "./objects";
import { BooleanField, ChoiceField, JsonField, NumberField, TextField } from "./scalars";
import { fit, MAX_DEPTH, type Schema, shapeOf } from "./schema";
import { VariantField } from "./variants";

export function AnyField(field: FieldProps & Placed) {
  const { root, widget } = useForm();
  const custom = widget?.(field);
  if (custom) return <Labelled field={field}>{custom}</Labelled>;
  const Control = controlFor(field, root);
  return <Control {...field} />;
}

function controlFor({ schema, value, path }: FieldProps, root: Schema): ComponentType<FieldProps> {
  if (schema.choices) return ChoiceField;
  if (schema.variants) return VariantField;
  const takesNumber = schema.type === "number" || schema.type === "integer";
  if (takesNumber && !isObject(value) && !Array.isArray(value)) return NumberField;
  // A value of the wrong type is shown as it is, and never dropped.
  if (path.length > MAX_DEPTH || (value != null && !fit(schema, value, root))) return JsonField;
  switch (schema.type) {
    case "string":
      return TextField;
    case "boolean":
      return BooleanField;
    case "array":
      return !schema.prefixItems && shapeOf(schema.items, root).choices ? ChoicesField : ListField;
    case "object": {
      const { properties, patternProperties, additionalProperties: others } = schema;
      const isDescribed = properties || patternProperties || (others ?? true) !== true;
      return isDescribed ? ObjectField : JsonField;
    }
    default:
      return JsonField;
  }
}
