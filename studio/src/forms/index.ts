export type { FieldProps, Widget } from "./context";
export { fieldErrors } from "./errors";
export { SchemaForm } from "./SchemaForm";
export { initialValue, type Schema, type Shape, shapeOf } from "./schema";
