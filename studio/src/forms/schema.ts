/** Reads a JSON Schema just far enough to choose controls. Only the server validates. */

import { isNumber, isObject, isWhole, type Json, own, same, type Value } from "../json";

export type Schema = {
  $ref?: string;
  type?: string | string[];
  title?: string;
  description?: string;
  default?: Json;
  examples?: Json[];
  const?: Json;
  enum?: Json[];
  format?: string;
  pattern?: string;
  maxLength?: number;
  minimum?: number;
  maximum?: number;
  properties?: Record<string, Schema | boolean>;
  required?: string[];
  additionalProperties?: Schema | boolean;
  patternProperties?: Record<string, Schema | boolean>;
  items?: Schema | boolean;
  prefixItems?: (Schema | boolean)[];
  minItems?: number;
  maxItems?: number;
  anyOf?: (Schema | boolean)[];
  oneOf?: (Schema | boolean)[];
  allOf?: (Schema | boolean)[];
  [keyword: string]: unknown;
};

/** A schema with no `$ref`, `allOf` or null in it: one type, some choices, or some variants. */
export type Shape = Schema & {
  type?: string;
  nullable?: boolean;
  choices?: { value: Json; title?: string }[];
  variants?: Shape[];
};

/** Deeper than this, only a schema that refers to itself can be. */
export const MAX_DEPTH = 12;

export function shapeOf(given: Schema | boolean | undefined, root: Schema, depth = 0): Shape {
  if (typeof given !== "object" || depth > MAX_DEPTH) return {};
  const { anyOf, oneOf, type, ...schema } = flattened(given, root, depth);
  const listed = schema.const === undefined ? schema.enum : [schema.const];
  if (listed) {
    const choices = listed.filter((value) => value !== null).map((value) => ({ value }));
    if (choices.length === 0) return { ...schema, type: "null" };
    return { ...schema, choices, nullable: listed.includes(null) };
  }
  const branches = anyOf ?? oneOf ?? (Array.isArray(type) ? type.map((type) => ({ type })) : []);
  if (branches.length === 0) return { ...schema, type: (type as string) ?? impliedType(schema) };

  const { title, description, ...shared } = schema;
  const inherited = anyOf || oneOf ? { ...shared, ...(type && { type }) } : shared;
  const all = branches
    .filter((branch) => branch !== false)
    .map((branch) => shapeOf({ allOf: [inherited, branch] }, root, depth + 1));
  const nullable = all.some((shape) => shape.type === "null" || shape.nullable);
  const variants = all.filter(({ type }) => type !== "null").flatMap((v) => v.variants ?? [v]);
  if (variants.length === 0) return { ...schema, type: "null" };
  if (variants.length === 1)
    return { ...variants[0], ...defined({ title, description }), nullable };
  if (variants.every((variant) => variant.choices)) {
    const choices = variants.flatMap(({ choices = [], title }) =>
      choices.length === 1 ? choices.map((choice) => ({ title, ...choice })) : choices,
    );
    return { ...schema, choices, nullable };
  }
  return { ...schema, variants, nullable };
}

const defined = (object: object) =>
  Object.fromEntries(Object.entries(object).filter(([, value]) => value !== undefined));

function impliedType(schema: Schema) {
  if (schema.properties || isObject(schema.additionalProperties)) return "object";
  return schema.items || schema.prefixItems ? "array" : undefined;
}

function flattened({ $ref, allOf = [], ...rest }: Schema, root: Schema, depth: number): Schema {
  if (depth > MAX_DEPTH) return {};
  return [$ref === undefined ? {} : target($ref, root), ...allOf]
    .map((part) => (typeof part === "object" ? flattened(part, root, depth + 1) : {}))
    .concat(rest)
    .reduce(merged);
}

function merged(first: Schema, second: Schema): Schema {
  const both = { ...first, ...second };
  if (first.required && second.required) both.required = [...first.required, ...second.required];
  if (first.properties && second.properties) {
    const added = Object.entries(second.properties).map(([key, schema]) => {
      const earlier = own(first.properties, key);
      return [key, earlier ? { allOf: [earlier, schema] } : schema];
    });
    both.properties = { ...first.properties, ...Object.fromEntries(added) };
  }
  return both;
}

function target(ref: string, root: Schema): Schema {
  if (ref !== "#" && !ref.startsWith("#/")) return {};
  let found: unknown = root;
  for (const part of ref.split("/").slice(1)) {
    const key = unescaped(part).replaceAll("~1", "/").replaceAll("~0", "~");
    found = own(found as Record<string, unknown> | undefined, key);
  }
  return isObject(found) ? found : {};
}

function unescaped(text: string) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

/** How well a value suits a shape: 0 if it cannot be shown in it. */
export function fit(shape: Shape, value: Json, root: Schema): number {
  if (shape.choices) return shape.choices.some((choice) => same(choice.value, value)) ? 3 : 0;
  if (shape.type === undefined) return 1;
  if (shape.type === "integer") return isWhole(value) ? 2 : 0;
  if (shape.type === "number") return isNumber(value) ? 2 : 0;
  if (shape.type === "array") return Array.isArray(value) ? 2 : 0;
  if (!isObject(value)) return typeof value === shape.type && shape.type !== "object" ? 2 : 0;
  if (shape.type !== "object") return 0;
  let score = 2 + ((shape.required ?? []).every((key) => Object.hasOwn(value, key)) ? 0.5 : 0);
  for (const [key, item] of Object.entries(value)) {
    const property = own(shape.properties, key);
    if (property === undefined) continue;
    const inner = shapeOf(property, root);
    if (inner.choices?.length === 1 && !fit(inner, item, root)) return 0.5;
    score += 1;
  }
  return score;
}

/** What a fresh form holds: defaults, constants, and the containers that are required. */
export function initialValue(schema: Schema | boolean | undefined, root?: Schema): Value {
  const within = root ?? (typeof schema === "object" ? schema : {});
  return fresh(shapeOf(schema, within), within);
}

export function fresh(shape: Shape, root: Schema, depth = 0): Value {
  if (shape.default != null) return shape.default;
  if (shape.choices?.length === 1) return shape.choices[0]?.value;
  if (shape.type === "null") return null;
  if (depth > MAX_DEPTH / 2) return undefined;
  const inner = (schema: Schema | boolean | undefined, isRequired: boolean) => {
    const part = shapeOf(schema, root);
    if (part.default != null || !isRequired) return part.default ?? undefined;
    return part.nullable ? null : fresh(part, root, depth + 1);
  };
  if (shape.type === "array") {
    const length = shape.prefixItems?.length ?? Math.min(shape.minItems ?? 0, 1);
    if (!shape.prefixItems && shapeOf(shape.items, root).choices) return [];
    return Array.from(
      { length },
      (_, i) => inner(shape.prefixItems?.[i] ?? shape.items, true) ?? null,
    );
  }
  if (shape.type !== "object") return undefined;
  const entries = Object.entries(shape.properties ?? {}).map(([key, property]) => [
    key,
    inner(property, shape.required?.includes(key) ?? false),
  ]);
  return defined(Object.fromEntries(entries));
}
