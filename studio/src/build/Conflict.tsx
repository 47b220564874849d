import { useState } from "react";
import { Button, Dialog } from "../ui";
import type { Editor } from "./editor";
import { NewFile } from "./NewFile";

const MOST_LINES = 200;

/** A save was refused. Whatever is chosen, the user's text can be had back. */
export function Conflict({ editor }: { editor: Editor }) {
  const { theirs, saved, text } = editor.state.useValue();
  const [isCopying, setIsCopying] = useState(false);
  if (theirs === undefined) return null;
  if (theirs === null) {
    return (
      <Dialog title="This file is gone" onClose={editor.dismiss}>
        <p>{editor.path} was moved or deleted after you opened it. Your text is still here.</p>
        <div className="row">
          <Button kind="primary" onClick={() => editor.save(null)}>
            Write it again
          </Button>
          <Button onClick={editor.dismiss}>Cancel</Button>
        </div>
      </Dialog>
    );
  }
  if (isCopying) {
    return (
      <NewFile
        title="Save yours as a copy"
        name={editor.path.replace(/(\.\w+)$/, "-copy$1")}
        textFor={() => text}
        onCreated={() => editor.take(theirs)}
        onClose={() => setIsCopying(false)}
      />
    );
  }
  return (
    <Dialog title="This file was changed elsewhere" onClose={editor.dismiss}>
      <p>Nothing was saved. Since you opened {editor.path}:</p>
      <Changes title="Changed elsewhere" before={saved.text} after={theirs.text} />
      <Changes title="Changed here" before={saved.text} after={text} />
      <div className="row">
        <Button kind="primary" onClick={() => setIsCopying(true)}>
          Save mine as a copy
        </Button>
        <Button onClick={() => editor.take(theirs)}>Load theirs</Button>
        <Button kind="danger" onClick={() => editor.save(theirs)}>
          Overwrite theirs
        </Button>
      </div>
      <p className="muted small">After you load theirs, Undo brings yours back.</p>
    </Dialog>
  );
}

function Changes(props: { title: string; before: string; after: string }) {
  const [before, after] = [props.before.split("\n"), props.after.split("\n")];
  const changes = [
    ...lacking(before, after).map((each) => ({ ...each, sign: "−" })),
    ...lacking(after, before).map((each) => ({ ...each, sign: "+" })),
  ].sort((one, other) => one.index - other.index);
  return (
    <section className="stack tight" aria-label={props.title}>
      <h3>{props.title}</h3>
      <pre className="changes">
        {changes.length === 0 && "No line was added or removed."}
        {changes.slice(0, MOST_LINES).map(({ sign, line, index }) => (
          <div key={sign + index} data-sign={sign}>{`${sign} ${line}`}</div>
        ))}
        {changes.length > MOST_LINES && `… and ${changes.length - MOST_LINES} more`}
      </pre>
    </section>
  );
}

/** The lines that `others` lacks, or has fewer of. */
function lacking(lines: string[], others: string[]) {
  const left = new Map<string, number>();
  for (const line of others) left.set(line, (left.get(line) ?? 0) + 1);
  return lines.flatMap((line, index) => {
    const count = left.get(line) ?? 0;
    left.set(line, count - 1);
    return count > 0 ? [] : [{ line, index }];
  });
}
