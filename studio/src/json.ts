/** JSON values, which users' files and forms may give any shape. */

declare global {
  interface JSON {
    rawJSON?: (text: string) => unknown;
  }
}

/** A number with more digits than JavaScript keeps. `JSON.stringify` writes it as it was read. */
export class LongNumber {
  constructor(private readonly digits: string) {}

  toString() {
    return this.digits;
  }

  toJSON() {
    if (JSON.rawJSON) return JSON.rawJSON(this.digits);
    throw new Error(TOO_OLD);
  }
}

const TOO_OLD = "This browser would round a long number. Update it.";
const WHOLE = /^-?\d+$/;

const significant = (digits: string) => digits.replace(/e.*|\D/gi, "").replace(/^0+|0+$/g, "");

/** Reads the digits of a JSON number, and keeps them if a JavaScript number would not. */
export function exactNumber(digits: string): number | LongNumber {
  const number = Number(digits);
  const isKept = WHOLE.test(digits)
    ? Number.isSafeInteger(number)
    : significant(digits) === significant(String(number));
  return isKept ? number : new LongNumber(digits);
}

/** `JSON.parse`, but no number is rounded. */
export function parseJson(text: string) {
  return JSON.parse(text, (_, value, context?: { source?: string }) => {
    if (typeof value !== "number") return value;
    if (context?.source) return exactNumber(context.source);
    if (Math.abs(value) > Number.MAX_SAFE_INTEGER) throw new RangeError(TOO_OLD);
    return value;
  });
}

export const isNumber = (value: unknown) =>
  typeof value === "number" || value instanceof LongNumber;

export const isWhole = (value: unknown) =>
  value instanceof LongNumber ? WHOLE.test(String(value)) : Number.isInteger(value);

export type Json = null | boolean | number | LongNumber | string | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json };
/** Undefined is a field that is left out. */
export type Value = Json | undefined;

export const isObject = (value: unknown): value is JsonObject =>
  typeof value === "object" && value !== null && !Array.isArray(value) && !isNumber(value);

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
