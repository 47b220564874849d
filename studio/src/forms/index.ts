export type { FieldError, FieldProps, Path, Widget } from "./context";
export { SchemaForm } from "./SchemaForm";
export { initialValue, type Json, type Schema, shapeOf, type Value } from "./schema";
