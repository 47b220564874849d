import { createContext, type ReactNode, use } from "react";
import type { Value } from "../json";
import type { ControlProps } from "../ui/controls";
import type { Schema, Shape } from "./schema";

export type Path = readonly (string | number)[];
export type FieldError = { path: Path; message: string; rule?: string };

export type FieldProps = {
  schema: Shape;
  path: Path;
  label: string;
  required: boolean;
  value: Value;
  onChange: (value: Value) => void;
};

/** Gives a control to stand under a field's label, or undefined to have the usual one. */
export type Widget = (field: FieldProps) => ((control: ControlProps) => ReactNode) | undefined;

/** Gives what to show beside a field's label, if anything. */
export type Note = (path: Path) => ReactNode;

type Form = { root: Schema; errors: readonly FieldError[]; widget?: Widget; note?: Note };

export const FormContext = createContext<Form>({ root: {}, errors: [] });

export const useForm = () => use(FormContext);

/** The errors at or under a path, but for those under children that show their own. */
export function useErrors(path: Path, children: Path = []): string | undefined {
  const shown = new Set(children.map(String));
  const messages = useForm()
    .errors.filter((error) => path.every((key, index) => String(error.path[index]) === String(key)))
    .map((error) => ({ rest: error.path.slice(path.length), error }))
    .filter(({ rest }) => rest.length === 0 || !shown.has(String(rest[0])))
    .map(({ rest, error }) =>
      rest.length > 0 ? `${rest.join(".")}: ${error.message}` : worded(error),
    );
  return messages.join("\n") || undefined;
}

/** The server's messages for these rules are written to follow a field's name. */
const BY_RULE: Record<string, string> = {
  required: "This is required.",
  additionalProperties: "This is not a field of the schema",
};

const worded = ({ rule = "", message }: FieldError) => BY_RULE[rule] ?? message;

/** What a field holds once it has been emptied. */
export const emptied = ({ schema, required }: FieldProps) =>
  required && schema.nullable ? null : undefined;
