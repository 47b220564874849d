import { Plus, X } from "lucide-react";
import { type ReactNode, useId } from "react";
import { Button, Field, Ticked } from "../ui";
import type { ControlProps } from "../ui/controls";
import { emptied, type FieldProps, type Path, useErrors, useForm } from "./context";
import { fresh } from "./schema";

/** How a field's parent shows it: a `bare` group has no heading or frame of its own. */
export type Placed = { bare?: boolean; tools?: ReactNode };

const mayBeBlank = ({ required, schema }: FieldProps) => !required || schema.nullable;

function Aside({ field, children }: { field: FieldProps & Placed; children?: ReactNode }) {
  const { note } = useForm();
  return (
    <>
      {note?.(field.path)}
      {mayBeBlank(field) && <span className="muted small">optional</span>}
      <span className="field-tools">
        {children}
        {field.tools}
      </span>
    </>
  );
}

export function Labelled(props: {
  field: FieldProps & Placed;
  /** What is wrong with the text as it is being typed. */
  problem?: string;
  hint?: string;
  children: (control: ControlProps) => ReactNode;
}) {
  const { field } = props;
  const refusal = useErrors(field.path);
  const error = props.problem ?? refusal;
  const hint = [field.schema.description, props.hint].filter(Boolean).join(" ");
  return (
    <div data-path={field.path.join(".")}>
      <Field
        label={field.label}
        aside={<Aside field={field} />}
        hint={hint && <Ticked text={hint} />}
        error={error && <Ticked text={error} />}
      >
        {props.children}
      </Field>
    </div>
  );
}

/** Several controls under one heading. `shown` are the children that show their own errors. */
export function Group(props: {
  field: FieldProps & Placed;
  shown?: Path;
  tools?: ReactNode;
  children: ReactNode;
}) {
  const { field } = props;
  const id = useId();
  const error = useErrors(field.path, props.shown);
  const refusal = error && (
    <p className="field-error">
      <Ticked text={error} />
    </p>
  );
  return (
    <fieldset
      className="field"
      data-path={field.path.join(".")}
      aria-labelledby={field.bare ? undefined : id}
    >
      {!field.bare && (
        <div className="row">
          <span className="field-label" id={id}>
            {field.label}
          </span>
          <Aside field={field}>{props.tools}</Aside>
        </div>
      )}
      {!field.bare && field.schema.description && (
        <p className="muted small">
          <Ticked text={field.schema.description} />
        </p>
      )}
      {props.children}
      {refusal}
    </fieldset>
  );
}

/** An object or a list. One that may be left out is closed until it is added, which ends recursion. */
export function Container(props: { field: FieldProps & Placed; shown: Path; children: ReactNode }) {
  const { field } = props;
  const { root } = useForm();
  const isOptional = mayBeBlank(field) && !field.bare;
  if (field.value == null && (isOptional || field.path.length > 3)) {
    const add = () => field.onChange(fresh({ minItems: 1, ...field.schema }, root) ?? null);
    const tools = <Button small icon={Plus} label={`Add ${field.label}`} onClick={add} />;
    return (
      <Group field={field} tools={tools}>
        {null}
      </Group>
    );
  }
  const remove = () => field.onChange(emptied(field));
  const tools = isOptional && (
    <Button kind="quiet" small icon={X} label={`Remove ${field.label}`} onClick={remove} />
  );
  return (
    <Group field={field} shown={props.shown} tools={tools}>
      <div className={field.bare ? "fields" : "fields nested"}>{props.children}</div>
    </Group>
  );
}
