import { Blocks as BlocksIcon, Settings2 } from "lucide-react";
import { type KeyboardEvent, type ReactNode, useEffect, useRef } from "react";
import { Graph, type NodeState } from "../graph";
import { pathIn, scopeOf } from "../graph/paths";
import { valueAt } from "../json";
import { Button, Empty } from "../ui";
import { EdgeForm, removingEdge } from "./EdgeForm";
import { useBench } from "./fields/Fields";
import { NodeForm } from "./NodeForm";
import { Palette } from "./Palette";
import { adding, connecting, type Spot, spotAfter } from "./starters";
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
    await editor.settled();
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
    editor.edit({ do: "rename_node", node: path, to });
  }

  async function connect(source: string, target: string) {
    const list = [...graphAddress(scopeOf(source)), "edges"];
    const at = [...list, listed(valueAt(data, list)).length];
    if (await editor.edit(connecting(bench, source, target))) select({ edge: at });
  }

  function onKeyDown({ key, currentTarget }: KeyboardEvent<HTMLElement>) {
    if (key !== "Delete" && key !== "Backspace" && key !== "Escape") return;
    select({});
    if (key === "Escape") return;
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
          <Button
            className="settings-button"
            small
            icon={Settings2}
            aria-pressed={!node && !edge}
            onClick={() => select({})}
          >
            Workflow settings
          </Button>
        </div>
        {props.problems}
      </div>
      <aside
        ref={inspector}
        key={node ? paths[0] : edge && edgeId}
        className="inspector"
        aria-label="Settings"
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

/** Brings the field that a chosen finding is about into view, even from a folded part. */
function useFaultInView(shown: Finding | undefined) {
  const inspector = useRef<HTMLElement>(null);
  const message = shown?.message;
  useEffect(() => {
    if (!message) return;
    const errors = [...(inspector.current?.querySelectorAll(".field-error") ?? [])];
    const error = errors.find((each) => each.textContent.includes(message.replaceAll("`", "")));
    error?.closest("details")?.setAttribute("open", "");
    error?.scrollIntoView({ block: "center" });
  }, [message]);
  return inspector;
}
