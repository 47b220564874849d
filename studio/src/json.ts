/** JSON values, which users' files and forms may give any shape. */

export type Json = null | boolean | number | string | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json };
/** Undefined is a field that is left out. */
export type Value = Json | undefined;

export const isObject = (value: unknown): value is JsonObject =>
  typeof value === "object" && value !== null && !Array.isArray(value);

export const same = (a: Value, b: Value) => a === b || JSON.stringify(a) === JSON.stringify(b);

/** Users name their fields, and `constructor` is a fair name. */
export const own = <Item>(object: Record<string, Item> | undefined, key: string) =>
  object && Object.hasOwn(object, key) ? object[key] : undefined;

export const asObject = (value: Value): JsonObject => (isObject(value) ? value : {});

export const without = (object: JsonObject, name: string): JsonObject =>
  Object.fromEntries(Object.entries(object).filter(([key]) => key !== name));

export const withKey = (object: JsonObject, name: string, value: Value): JsonObject =>
  value === undefined ? without(object, name) : { ...object, [name]: value };

export function valueAt(data: Value, at: readonly (string | number)[]): Value {
  let value = data;
  for (const step of at) {
    value = Array.isArray(value) ? value[Number(step)] : own(asObject(value), String(step));
  }
  return value;
}

/** A copy of `data` with another value at a path. A step is an index where it meets a list. */
export function withValueAt(data: Value, at: readonly string[], value: Json): Json {
  const [step, ...rest] = at;
  if (step === undefined) return value;
  const inner = withValueAt(valueAt(data, [step]), rest, value);
  if (!Array.isArray(data)) return withKey(asObject(data), step, inner);
  return data.map((each, index) => (index === Number(step) ? inner : each));
}

/** Whether it holds a whole number too long for JavaScript, which would be sent back changed. */
export function hasRoundedNumber(value: unknown): boolean {
  if (typeof value === "number") return Math.abs(value) > Number.MAX_SAFE_INTEGER;
  return typeof value === "object" && value !== null && Object.values(value).some(hasRoundedNumber);
}

export function exactly<Value>(value: Value): Value {
  if (!hasRoundedNumber(value)) return value;
  throw new Error("A number here has more digits than a browser keeps. Use the command line.");
}
