/** Whether it holds a whole number too long for JavaScript, which would be sent back changed. */
export function hasRoundedNumber(value: unknown): boolean {
  if (typeof value === "number") return Math.abs(value) > Number.MAX_SAFE_INTEGER;
  return typeof value === "object" && value !== null && Object.values(value).some(hasRoundedNumber);
}

export function exactly<Value>(value: Value): Value {
  if (!hasRoundedNumber(value)) return value;
  throw new Error("A number here has more digits than a browser keeps. Use the command line.");
}
