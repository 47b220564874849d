import { Play, Redo2, Undo2 } from "lucide-react";
import { useEffect, useState } from "react";
import { Link, useLocation } from "wouter";
import { useAction, useApi } from "../api";
import { Badge, Button, ErrorNotice, Loading, Notice, Page, Segments } from "../ui";
import { Blocks } from "./Blocks";
import { Conflict } from "./Conflict";
import { dataOf, type Editor, isUnsaved } from "./editor";
import { BenchContext } from "./fields/Fields";
import { Problems } from "./Problems";
import { type Jump, TextView } from "./TextView";
import { useCheck } from "./useCheck";
import { type Finding, placeOf, type Selection } from "./workflow";

type View = "blocks" | "text";

/** Stays the same as the lines around a finding move. */
const identity = (finding: Finding) =>
  JSON.stringify([finding.code, finding.node, finding.message]);

export function Workbench({ editor }: { editor: Editor }) {
  const state = editor.state.useValue();
  const { text, draft } = state;
  const catalogue = useApi("/api/workflows/catalogue", undefined, { revalidateOnFocus: false });
  const check = useCheck(editor.path, text);
  const [wanted, setWanted] = useState<View>("blocks");
  const [selection, select] = useState<Selection>({});
  const [chosen, setChosen] = useState<string>();
  const [jump, setJump] = useState<Jump>();
  useShortcuts(editor);

  const [data, outline] = [dataOf(state), draft?.outline];
  const isTextOnly = draft?.outline === null || Boolean(catalogue.error);
  const view = isTextOnly ? "text" : wanted;
  const findings = check.verdict?.findings ?? [];
  const shown = findings.find((each) => identity(each) === chosen);

  function showLine(finding: Finding) {
    setWanted("text");
    setChosen(identity(finding));
    if (finding.line && !finding.file) setJump({ line: finding.line, column: finding.column ?? 1 });
  }

  function show(finding: Finding) {
    const place = outline && view === "blocks" ? placeOf(finding, outline) : undefined;
    if (view === "text" || (!place && finding.line && !finding.file)) return showLine(finding);
    setChosen(finding === shown && finding.story.length > 0 ? undefined : identity(finding));
    if (place) select(place);
  }

  const problems = <Problems check={check} shown={shown} onShow={show} onShowLine={showLine} />;
  const subtitle = (
    <span className="row">
      <Link href="/build">Workflows</Link>/<span>{editor.path}</span>
      <span role="status">
        {isUnsaved(state) ? <Badge tone="warn">Unsaved</Badge> : <Badge>Saved</Badge>}
      </span>
    </span>
  );
  const actions = (
    <Toolbar
      editor={editor}
      view={view}
      onView={(next) => {
        setJump(undefined);
        setWanted(next);
      }}
    />
  );
  return (
    <Page
      full
      title={typeof data?.name === "string" && data.name ? data.name : editor.path}
      subtitle={subtitle}
      actions={actions}
    >
      <ErrorNotice error={state.error ?? catalogue.error} retry={draft ? undefined : editor.work} />
      {draft?.outline === null && wanted === "blocks" && (
        <Notice tone="warn">
          This text cannot be shown as blocks until its errors are mended.
        </Notice>
      )}
      {view === "text" ? (
        <div className="bench text-only">
          <div className="middle">
            <TextView
              text={text}
              findings={check.isCurrent ? findings : []}
              jump={jump}
              onChange={(next) => {
                setWanted("text");
                editor.type(next);
              }}
            />
            {problems}
          </div>
        </div>
      ) : data && outline && catalogue.data ? (
        <BenchContext
          value={{ data, outline, catalogue: catalogue.data, editor, findings, select }}
        >
          <Blocks selection={selection} shown={shown} problems={problems} />
        </BenchContext>
      ) : (
        !state.error && <Loading />
      )}
      <Conflict editor={editor} />
    </Page>
  );
}

function Toolbar({
  editor,
  view,
  onView,
}: {
  editor: Editor;
  view: View;
  onView: (view: View) => void;
}) {
  const state = editor.state.useValue();
  const [, navigate] = useLocation();
  const save = useAction(() => editor.save());
  const run = useAction(async () => {
    await editor.settled();
    if (isUnsaved(editor.state.get()) && !(await editor.save())) return;
    navigate(`/run?file=${encodeURIComponent(editor.path)}`);
  });
  const views = [
    { value: "blocks", label: "Blocks" },
    { value: "text", label: editor.path.toLowerCase().endsWith(".json") ? "JSON" : "YAML" },
  ] as const;
  return (
    <>
      <Button
        kind="quiet"
        icon={Undo2}
        label="Undo"
        disabled={state.past.length === 0}
        onClick={editor.undo}
      />
      <Button
        kind="quiet"
        icon={Redo2}
        label="Redo"
        disabled={state.future.length === 0}
        onClick={editor.redo}
      />
      <Segments<View> label="View" options={views} value={view} onChange={onView} />
      <Button icon={Play} busy={run.busy} onClick={() => run.run()}>
        {isUnsaved(state) ? "Save and run" : "Run"}
      </Button>
      <Button kind="primary" busy={save.busy} onClick={() => save.run()}>
        Save
      </Button>
    </>
  );
}

/** A name that is being typed counts only once its field is left. */
function saveAll(editor: Editor) {
  const field = document.activeElement;
  if (field instanceof HTMLInputElement) {
    field.blur();
    field.focus();
  }
  editor.save();
}

/** Undo is the file's own even in a field, so that there is one history. */
function useShortcuts(editor: Editor) {
  useEffect(() => {
    function onKeyDown(event: KeyboardEvent) {
      if (
        !(event.ctrlKey || event.metaKey) ||
        event.altKey ||
        document.querySelector("dialog[open]")
      )
        return;
      const key = event.key.toLowerCase();
      if (key === "s") saveAll(editor);
      else if (key === "y" || (key === "z" && event.shiftKey)) editor.redo();
      else if (key === "z") editor.undo();
      else return;
      event.preventDefault();
    }
    const refresh = () => editor.refresh();
    refresh();
    addEventListener("keydown", onKeyDown);
    addEventListener("focus", refresh);
    return () => {
      removeEventListener("keydown", onKeyDown);
      removeEventListener("focus", refresh);
    };
  }, [editor]);
}
