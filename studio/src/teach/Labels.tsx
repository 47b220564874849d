import { Merge, Pencil, Plus, Trash2 } from "lucide-react";
import { useRef, useState } from "react";
import { api, call, type Schemas, useAction } from "../api";
import { ActionDialog, Button, Card, ErrorNotice, Field } from "../ui";
import { counted } from "../ui/format";
import { addLabel, changeLabel, pathOf, reload, type Teaching } from "./teaching";

type Label = Schemas["TaughtLabel"];
export type Wording = { name: string; description: string };
type Editing = { teaching: Teaching; label: Label; onClose: () => void };

const BLANK = { name: "", description: "" };
const DIALOGS = { edit: EditLabel, merge: MergeLabel, remove: RemoveLabel };

export function Labels({ teaching, onDone }: { teaching: Teaching; onDone: () => void }) {
  const { labels } = teaching;
  const [wording, setWording] = useState(BLANK);
  const [open, setOpen] = useState<{ kind: keyof typeof DIALOGS; label: Label }>();
  const form = useRef<HTMLFormElement>(null);
  // The form is cleared at once, so that the next label can be typed while this one is saved.
  const adding = useAction(async (sent: Wording) => {
    setWording(BLANK);
    form.current?.querySelector("input")?.focus();
    await addLabel(teaching, sent.name, sent.description).catch((error) => {
      setWording((now) => (now.name ? now : sent));
      throw error;
    });
  });
  const Opened = open && DIALOGS[open.kind];
  return (
    <Card
      title="Labels"
      subtitle="Each row gets one. You can add, rename or merge them later, and keep your answers."
    >
      <form
        ref={form}
        className="stack"
        onSubmit={(event) => {
          event.preventDefault();
          if (wording.name.trim()) void adding.run(wording);
        }}
      >
        <WordingFields wording={wording} onChange={setWording} />
        <ErrorNotice error={adding.error} />
        <div className="row">
          <Button type="submit" icon={Plus}>
            Add the label
          </Button>
          <Button kind="primary" disabled={labels.length < 2} onClick={onDone}>
            Start answering
          </Button>
          {labels.length < 2 && <span className="muted small">Name at least two.</span>}
        </div>
      </form>
      <ul className="teach-list">
        {labels.map((label) => {
          const action = (kind: keyof typeof DIALOGS, verb: string) => ({
            kind: "quiet" as const,
            label: `${verb} ${label.name}`,
            disabled: kind !== "edit" && labels.length < 2,
            onClick: () => setOpen({ kind, label }),
          });
          return (
            <li key={label.name} className="row">
              <div className="grow teach-text">
                <strong>{label.name}</strong>{" "}
                <span className="muted small">{counted(label.answers, "answer")}</span>
                <p className="muted small">{label.description}</p>
              </div>
              <Button icon={Pencil} {...action("edit", "Rename or describe")} />
              {label.answers > 0 ? (
                <Button icon={Merge} {...action("merge", "Merge")} />
              ) : (
                <Button icon={Trash2} {...action("remove", "Remove")} />
              )}
            </li>
          );
        })}
      </ul>
      {Opened && (
        <Opened teaching={teaching} label={open.label} onClose={() => setOpen(undefined)} />
      )}
    </Card>
  );
}

export function WordingFields(props: { wording: Wording; onChange: (wording: Wording) => void }) {
  const { wording, onChange } = props;
  const bound = (key: keyof Wording) => ({
    value: wording[key],
    onChange: (event: { target: HTMLInputElement }) =>
      onChange({ ...wording, [key]: event.target.value }),
  });
  return (
    <>
      <Field label="Label" hint="A label called “other” takes the rows that fit no other.">
        {(control) => <input {...control} {...bound("name")} required maxLength={100} />}
      </Field>
      <Field label="What belongs under it (optional)">
        {(control) => <input {...control} {...bound("description")} maxLength={1000} />}
      </Field>
    </>
  );
}

function EditLabel({ teaching, label, onClose }: Editing) {
  const [wording, setWording] = useState({ name: label.name, description: label.description });
  return (
    <ActionDialog
      title={`Change “${label.name}”`}
      verb="Save"
      disabled={!wording.name.trim()}
      act={() =>
        changeLabel(teaching, {
          label: label.name,
          name: wording.name.trim(),
          // Left alone if it was not edited, as somebody else may have edited it since.
          description: wording.description === label.description ? null : wording.description,
          merge: false,
        })
      }
      onClose={onClose}
    >
      <WordingFields wording={wording} onChange={setWording} />
    </ActionDialog>
  );
}

function MergeLabel({ teaching, label, onClose }: Editing) {
  const [name, setName] = useState("");
  return (
    <ActionDialog
      title={`Merge “${label.name}”`}
      verb="Merge"
      isGrave
      disabled={!name}
      act={() => changeLabel(teaching, { label: label.name, name, merge: true })}
      onClose={onClose}
    >
      <Field
        label="Into"
        hint={`That label takes its ${counted(label.answers, "answer")}. They cannot be parted again.`}
      >
        {(control) => (
          <select {...control} value={name} onChange={({ target }) => setName(target.value)}>
            <option value="">Choose…</option>
            {teaching.labels
              .filter((each) => each.name !== label.name)
              .map((each) => (
                <option key={each.name} value={each.name}>
                  {each.name}
                </option>
              ))}
          </select>
        )}
      </Field>
    </ActionDialog>
  );
}

function RemoveLabel({ teaching, label, onClose }: Editing) {
  const params = { ...pathOf(teaching), query: { label: label.name } };
  return (
    <ActionDialog
      title={`Remove “${label.name}”`}
      verb="Remove"
      isGrave
      act={() => call(api.DELETE("/api/teach/{name}/labels", { params })).then(reload)}
      onClose={onClose}
    >
      <p>No answer has this label, so none is lost.</p>
    </ActionDialog>
  );
}
