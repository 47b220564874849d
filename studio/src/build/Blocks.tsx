import { Blocks as BlocksIcon, Pencil, Settings2 } from "lucide-react";
import { type KeyboardEvent, type ReactNode, type RefObject, useEffect, useRef } from "react";
import { Graph, type NodeState } from "../graph";
import { pathIn, scopeOf } from "../graph/paths";
import { valueAt } from "../json";
import { Button, Empty } from "../ui";
import { isTyping } from "../ui/keys";
import { EdgeForm, removingEdge } from "./EdgeForm";
import { useBench } from "./fields/Fields";
import { commitsLine, pasteLine } from "./fields/lines";
import { NodeForm } from "./NodeForm";
import { Palette } from "./Palette";
import { adding, connecting, type Spot, spotAfter } from "./starters";
import { movesEdges } from "./steps";
import { WorkflowForm } from "./WorkflowForm";
import {
  allEdges,
  allNodes,
  type Finding,
  graphAddress,
  listed,
  outlineOf,
  placeOf,
  type Selection,
  startsWith,
} from "./workflow";

/** The palette, the graph, and the form of what is selected. `shown` is the finding last chosen. */
export function Blocks(props: { selection: Selection; shown?: Finding; problems: ReactNode }) {
  const bench = useBench();
  const { data, outline, editor, findings, select } = bench;
  const { selection, shown } = props;
  const drawn = new Set(allNodes(outline));
  const paths = [...(selection.was ?? []), selection.node ?? ""];
  const node = paths.findLast((path) => drawn.has(path));
  const edgeId = JSON.stringify(selection.edge);
  const edge = [...allEdges(outline)].find(({ at }) => JSON.stringify(at) === edgeId);
  const inspector = useFaultInView(shown);
  // Until a removal is made, the edges on show have the addresses of others.
  const isStale = editor.state.useValue().pending.some(movesEdges);

  const form = node ? paths[0] : edge && edgeId;
  useKeptFocus(inspector, isStale ? null : form);

  function toForm() {
    inspector.current?.focus({ preventScroll: true });
    inspector.current?.scrollIntoView({ block: "start" });
  }

  const states: Record<string, NodeState> = Object.create(null);
  const faultyEdges = new Set<string>();
  for (const finding of findings.toReversed()) {
    if (finding.severity === "info") continue;
    const place = placeOf(finding, outline);
    if (place?.node) states[place.node] = { state: finding.severity };
    if (place?.edge) faultyEdges.add(JSON.stringify(place.edge));
  }
  const path = Object.entries(shown?.path ?? {});

  async function add(op: string, spot: Spot) {
    // Its id must be free once all earlier edits are made, another added block's among them.
    do {
      if (!(await editor.settled())) return editor.set({ error: editor.state.get().outage });
    } while (editor.state.get().pending.length > 0);
    const { draft } = editor.state.get();
    const latest = {
      ...bench,
      ...(draft?.outline && { data: draft.data as typeof data, outline: draft.outline }),
    };
    const { path, edits } = adding(latest, op, spot);
    if (await editor.edit(...edits)) select({ node: path });
  }

  function rename(path: string, to: string) {
    select({ node: pathIn(scopeOf(path), to), was: paths });
    return editor.edit({ do: "rename_node", node: path, to });
  }

  async function connect(source: string, target: string) {
    const list = [...graphAddress(scopeOf(source)), "edges"];
    const at = [...list, listed(valueAt(data, list)).length];
    if (await editor.edit(connecting(bench, source, target))) select({ edge: at });
  }

  function onKeyDown(event: KeyboardEvent<HTMLElement>) {
    const { key, target, currentTarget } = event;
    if (key === "Escape") select({});
    const control = (target as Element).closest("button");
    const isOnSelected = control?.matches("[data-selected], [data-selected] > button");
    if (key === "Enter" && isOnSelected) toForm();
    if ((key !== "Delete" && key !== "Backspace") || event.repeat || isTyping() || isStale) return;
    if (control && !isOnSelected) return;
    select({});
    currentTarget.focus();
    if (node) editor.edit({ do: "remove_node", node });
    else if (edge) editor.edit(removingEdge(bench, edge.at));
  }

  return (
    <div className="bench">
      <Palette selected={node} onAdd={add} />
      <div className="middle">
        {/* biome-ignore lint/a11y/noStaticElementInteractions: the keys of the buttons inside it. */}
        <div className="canvas" tabIndex={-1} onKeyDown={onKeyDown}>
          <Graph
            outline={outline}
            states={states}
            selected={node}
            lit={path.length > 0 ? new Map(path) : undefined}
            onSelect={(path) => select({ node: path })}
            editing={{
              selectedEdge: edge && edgeId,
              faultyEdges,
              onSelectEdge: (id) => select({ edge: JSON.parse(id) }),
              onSelectNothing: () => select({}),
              onConnect: connect,
              onDrop: (op, onto) =>
                add(
                  op,
                  onto === null || outlineOf(outline, onto)
                    ? { scope: onto ?? "" }
                    : spotAfter(onto),
                ),
            }}
          />
          {outline.nodes.length === 0 && (
            <Empty icon={BlocksIcon} title="No blocks yet">
              Drag one here from the palette, or click it.
            </Empty>
          )}
          <div className="row to-forms">
            {(node || edge) && (
              <Button small icon={Pencil} label="Go to its form" onClick={toForm} />
            )}
            <Button small icon={Settings2} aria-pressed={!node && !edge} onClick={() => select({})}>
              Workflow settings
            </Button>
          </div>
        </div>
        {props.problems}
      </div>
      <aside
        ref={inspector}
        key={form}
        tabIndex={-1}
        className="inspector"
        aria-label="Settings"
        inert={isStale}
        onKeyDown={(event) => commitsLine(event) && editor.commit()}
        onPaste={pasteLine}
      >
        {node ? (
          <NodeForm path={node} onRename={(id) => rename(node, id)} />
        ) : edge ? (
          <EdgeForm edge={edge} />
        ) : (
          <WorkflowForm />
        )}
      </aside>
    </div>
  );
}

/** When a form takes the place of the one that had the focus, it takes the focus too. */
function useKeptFocus(inspector: RefObject<HTMLElement | null>, form: unknown) {
  const last = useRef(form);
  useEffect(() => {
    const isLost = form !== last.current && document.activeElement === document.body;
    last.current = form;
    if (isLost) inspector.current?.focus({ preventScroll: true });
  }, [inspector, form]);
}

/** Brings the field that a chosen finding is about into view, even from a folded part. */
function useFaultInView(shown: Finding | undefined) {
  const inspector = useRef<HTMLElement>(null);
  const address = shown && JSON.stringify(shown.at);
  useEffect(() => {
    const at = address ? (JSON.parse(address) as Finding["at"]).map(String) : [];
    const boxes = [...(inspector.current?.querySelectorAll<HTMLElement>("[data-path]") ?? [])];
    const box = boxes.findLast((each) => {
      const form = each.closest<HTMLElement>("[data-at]")?.dataset.at ?? "[]";
      const steps = each.dataset.path?.split(".") ?? [];
      return startsWith(at, [...JSON.parse(form).map(String), ...steps]);
    });
    box?.closest("details")?.setAttribute("open", "");
    box?.scrollIntoView({ block: "center" });
  }, [address]);
  return inspector;
}
