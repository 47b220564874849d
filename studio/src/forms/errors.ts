import { ApiError } from "../api";
import type { FieldError } from "./context";

/** The fields that a refusal by the server names, for a SchemaForm's `errors`. */
export function fieldErrors(error: unknown): FieldError[] {
  return (error instanceof ApiError && (error.body.fields as FieldError[] | undefined)) || [];
}
