import { useState } from "react";
import { useAction } from "../api";
import { Button, Dialog, Notice, Ticked } from "../ui";
import type { Editor, File } from "./editor";
import { hunksOf } from "./merge";
import { NewFile } from "./NewFile";
import { save } from "./saving";

const MOST_LINES = 200;

/** A save was refused. Whatever is chosen, the user's text can be had back. */
export function Conflict({ editor }: { editor: Editor }) {
  const { conflict, saved, text } = editor.state.useValue();
  const [isCopying, setIsCopying] = useState(false);
  const replace = useAction((theirs: File | null) => save(editor, theirs));
  if (!conflict) return null;
  const dismiss = () => editor.set({ conflict: undefined });
  if (isCopying) {
    return (
      <NewFile
        title="Save yours as a copy"
        name={editor.path.replace(/(\.\w+)$/, "-copy$1")}
        textFor={() => text}
        onCreated={() => editor.take(conflict.kind === "changed" ? conflict.theirs : saved)}
        onClose={() => setIsCopying(false)}
      />
    );
  }
  const copy = (
    <Button kind="primary" onClick={() => setIsCopying(true)}>
      Save mine as a copy
    </Button>
  );
  if (conflict.kind === "gone") {
    return (
      <Dialog title="This file is gone" onClose={dismiss}>
        <p>{editor.path} was moved or deleted after you opened it. Your text is still here.</p>
        <div className="row">
          <Button kind="primary" busy={replace.busy} onClick={() => replace.run(null)}>
            Write it again
          </Button>
          <Button onClick={dismiss}>Cancel</Button>
        </div>
      </Dialog>
    );
  }
  if (conflict.kind === "unreadable") {
    return (
      <Dialog title="This file was changed elsewhere" onClose={dismiss}>
        <p>
          Nothing was saved. {editor.path} cannot be replaced from here, because {conflict.reason}.
          Your text is still here.
        </p>
        <div className="row">
          {copy}
          <Button onClick={dismiss}>Cancel</Button>
        </div>
      </Dialog>
    );
  }
  const { theirs, merge } = conflict;
  const isEmptied = !theirs.text.trim();
  return (
    <Dialog title="This file was changed elsewhere" onClose={dismiss}>
      <p>
        Nothing was saved. Since you opened it, {editor.path}{" "}
        {isEmptied
          ? "has been emptied."
          : merge
            ? "has changed in other lines, and the two changes do not work together:"
            : "has changed in lines that you changed too."}
      </p>
      {merge?.errors.slice(0, 3).map(({ message }, index) => (
        <Notice key={index} tone="warn">
          <Ticked text={message} />
        </Notice>
      ))}
      {!isEmptied && <Changes title="Changed elsewhere" before={saved.text} after={theirs.text} />}
      <Changes title="Changed here" before={saved.text} after={text} />
      <div className="row">
        {copy}
        {merge && (
          <Button
            onClick={() =>
              editor.load({ saved: theirs, text: merge.text, pending: [] }, { origin: "merged" })
            }
          >
            Merge, and mend it here
          </Button>
        )}
        {!isEmptied && <Button onClick={() => editor.take(theirs)}>Load theirs</Button>}
        <Button kind="danger" busy={replace.busy} onClick={() => replace.run(theirs)}>
          Overwrite theirs
        </Button>
      </div>
    </Dialog>
  );
}

function Changes(props: { title: string; before: string; after: string }) {
  const before = props.before.split("\n");
  const changes = hunksOf(before, props.after.split("\n")).flatMap(({ start, end, lines }) => [
    ...before.slice(start, end).map((line) => ({ sign: "−", line })),
    ...lines.map((line) => ({ sign: "+", line })),
  ]);
  return (
    <section className="stack tight" aria-label={props.title}>
      <h3>{props.title}</h3>
      <pre className="changes">
        {changes.length === 0 && "No line was changed."}
        {changes.slice(0, MOST_LINES).map(({ sign, line }, index) => (
          <div key={index} data-sign={sign}>{`${sign} ${line}`}</div>
        ))}
        {changes.length > MOST_LINES && `… and ${changes.length - MOST_LINES} more`}
      </pre>
    </section>
  );
}
