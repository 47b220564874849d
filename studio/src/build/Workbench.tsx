import { Play, Redo2, Undo2 } from "lucide-react";
import { useEffect, useState } from "react";
import { Link, useLocation } from "wouter";
import { useAction, useApi } from "../api";
import { Badge, Button, ErrorNotice, Loading, Notice, Page, Segments } from "../ui";
import { Blocks } from "./Blocks";
import { Conflict } from "./Conflict";
import { dataOf, type Editor, isUnsaved } from "./editor";
import { BenchContext } from "./fields/Fields";
import { Origin } from "./Origin";
import { Problems } from "./Problems";
import { reload, save } from "./saving";
import { type Jump, TextView } from "./TextView";
import { useCheck } from "./useCheck";
import { useEditorKeys } from "./useEditorKeys";
import { type Finding, identityOf, placeOf, type Selection } from "./workflow";

type View = "blocks" | "text";

const RETRY_MS = 1500;

export function Workbench({ editor }: { editor: Editor }) {
  const state = editor.state.useValue();
  const { text, draft } = state;
  const catalogue = useApi("/api/workflows/catalogue");
  const check = useCheck(editor.path, text, catalogue.data);
  const [wanted, setWanted] = useState<View>("blocks");
  const [selection, select] = useState<Selection>({});
  const [chosen, setChosen] = useState<string>();
  const [jump, setJump] = useState<Jump>();
  useEditorKeys(editor);
  useEffect(() => {
    // On a narrow page, an error is far above the form that caused it.
    if (state.error)
      document.querySelector(".page > .notice")?.scrollIntoView({ block: "nearest" });
  }, [state.error]);
  useServer(editor, state.outage !== undefined);

  const [data, outline] = [dataOf(state), draft?.outline];
  const isTextOnly = draft?.outline === null || Boolean(catalogue.error && !catalogue.data);
  const view = isTextOnly ? "text" : wanted;
  const findings = check.verdict?.findings ?? [];
  const shown = findings.find((each) => identityOf(each) === chosen);

  function showLine(finding: Finding) {
    setWanted("text");
    setChosen(identityOf(finding));
    if (finding.line && !finding.file) setJump({ line: finding.line, column: finding.column ?? 1 });
  }

  function show(finding: Finding) {
    const place = outline && view === "blocks" ? placeOf(finding, outline) : undefined;
    if (view === "text" || (!place && finding.line && !finding.file)) return showLine(finding);
    setChosen(finding === shown && finding.story.length > 0 ? undefined : identityOf(finding));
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
      <ErrorNotice
        error={state.error ?? (catalogue.data ? undefined : catalogue.error)}
        retry={draft ? undefined : editor.work}
      />
      <Origin editor={editor} />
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
      {isUnsaved(state) && (
        <Button kind="primary" className="save-below" onClick={() => save(editor)}>
          Save changes
        </Button>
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
  const saving = useAction(() => save(editor));
  const run = useAction(async () => {
    // After a merge the page stays, so that nobody runs changes that they have not seen.
    if (isUnsaved(editor.state.get()) && (await save(editor)) !== "saved") return;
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
        disabled={state.past.length + state.pending.length === 0}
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
      <Button kind="primary" busy={saving.busy} onClick={() => saving.run()}>
        Save
      </Button>
    </>
  );
}

/** Keeps up with the file and the server: when the window has the focus again, and after an outage. */
function useServer(editor: Editor, isOut: boolean) {
  useEffect(() => {
    const follow = () => reload(editor);
    editor.work();
    follow();
    addEventListener("focus", follow);
    return () => removeEventListener("focus", follow);
  }, [editor]);
  useEffect(() => {
    if (!isOut) return;
    const timer = setInterval(editor.work, RETRY_MS);
    return () => clearInterval(timer);
  }, [editor, isOut]);
}
