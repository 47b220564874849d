import { useState } from "react";
import { useLocation } from "wouter";
import { api, call, refresh, useAction } from "../api";
import { Button, Dialog, ErrorNotice, Field } from "../ui";

export const addressOf = (path: string) => `/build?file=${encodeURIComponent(path)}`;

/** Asks for a file's name, writes the file, and opens it. */
export function NewFile(props: {
  title: string;
  name?: string;
  textFor: (path: string) => string;
  onCreated?: () => void;
  onClose: () => void;
}) {
  const [name, setName] = useState(props.name ?? "");
  const [, navigate] = useLocation();
  const path = /\.(ya?ml|json)$/i.test(name.trim()) ? name.trim() : `${name.trim()}.yaml`;
  const create = useAction(async () => {
    await call(api.POST("/api/workflows", { body: { path, text: props.textFor(path) } }));
    refresh("/api/workflows");
    props.onCreated?.();
    navigate(addressOf(path));
  });
  return (
    <Dialog title={props.title} onClose={props.onClose}>
      <form
        className="stack"
        onSubmit={(event) => {
          event.preventDefault();
          create.run();
        }}
      >
        <Field
          label="File name"
          hint={
            name.trim()
              ? `Saved as ${path} in the project's folder.`
              : "Such as refunds, or flows/refunds.yaml."
          }
        >
          {(control) => (
            <input
              {...control}
              ref={focusSoon}
              required
              autoComplete="off"
              value={name}
              onChange={(event) => setName(event.target.value)}
            />
          )}
        </Field>
        <ErrorNotice error={create.error} />
        <div className="row">
          <Button type="submit" kind="primary" busy={create.busy}>
            Create
          </Button>
          <Button onClick={props.onClose}>Cancel</Button>
        </div>
      </form>
    </Dialog>
  );
}

/** A dialog takes the focus as it opens, which is after its fields are made. */
const focusSoon = (input: HTMLInputElement | null) => queueMicrotask(() => input?.focus());
