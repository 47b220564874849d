export type { FieldError, FieldProps, Path, Widget } from "./context";
export { fieldErrors } from "./errors";
export { SchemaForm } from "./SchemaForm";
export { initialValue, type Json, type Schema, shapeOf, type Value } from "./schema";
