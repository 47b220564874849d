import {
  type Edge,
  EdgeLabelRenderer,
  type EdgeProps,
  Handle,
  type Node,
  type NodeProps,
  Position,
} from "@xyflow/react";
import { createContext, use } from "react";
import type { PlacedEdge, PlacedNode, Point } from "./layout";
import { lookOf } from "./ops";
import { STATES, type State } from "./states";

export type NodeState = { state: State; note?: string };

/** What changes without moving anything, so that a run's progress never lays the graph out again. */
export type Shown = {
  stateOf: (path: string) => NodeState | undefined;
  selected?: string | null;
  onSelect?: (path: string) => void;
  reveal: (path: string) => void;
  /** A counterexample: its nodes, each with the nodes whose edges lead to it. */
  lit?: ReadonlyMap<string, readonly string[]>;
  editing?: Editing;
};

export type Editing = {
  selectedEdge?: string;
  faultyEdges: ReadonlySet<string>;
  onSelectEdge: (id: string) => void;
  onSelectNothing: () => void;
  onConnect: (source: string, target: string) => void;
  /** Something from the palette was dropped on this node, or on none. */
  onDrop: (op: string, onto: string | null) => void;
};

export const ShownContext = createContext<Shown>({ stateOf: () => undefined, reveal: () => {} });

export type BlockNode = Node<PlacedNode, "block">;
export type LinkEdge = Edge<PlacedEdge, "link">;

export function Block({ data: { path, node } }: NodeProps<BlockNode>) {
  const { stateOf, selected, onSelect, reveal, lit, editing } = use(ShownContext);
  const { icon: Icon, title, family } = lookOf(node.op);
  const { state, note } = stateOf(path) ?? {};
  const { label, tone, icon: Mark } = state ? STATES[state] : {};
  const name = [
    path,
    title,
    label?.toLowerCase(),
    note,
    lit?.has(path) && "on the counterexample's path",
  ];
  return (
    <div
      className={node.body ? "block has-body" : "block"}
      data-node={path}
      data-state={state}
      data-mood={tone}
      data-selected={selected === path || undefined}
      data-lit={lit?.has(path)}
    >
      <Handle type="target" position={Position.Top} isConnectable={Boolean(editing)} />
      <button
        type="button"
        aria-label={name.filter(Boolean).join(", ")}
        aria-pressed={onSelect && selected === path}
        title={node.summary || undefined}
        onClick={() => onSelect?.(path)}
        onFocus={(event) => event.target.matches(":focus-visible") && reveal(path)}
      >
        <span className="op-icon" data-family={family}>
          <Icon />
        </span>
        <span className="grow">
          <strong className="truncate">{node.id}</strong>
          <span className="truncate muted">
            {[title, note ?? node.summary].filter(Boolean).join(" · ")}
          </span>
        </span>
        {Mark && <Mark className="mark" />}
      </button>
      {node.body?.nodes.length === 0 && editing && <p className="muted small">Drop a block here</p>}
      <Handle type="source" position={Position.Bottom} isConnectable={Boolean(editing)} />
    </div>
  );
}

export function Link({ id, data, sourceX, sourceY, targetX, targetY }: EdgeProps<LinkEdge>) {
  const { stateOf, lit, editing } = use(ShownContext);
  if (!data) return null;
  const { edge, label, labelAt, depth } = data;
  const end = { x: targetX, y: targetY };
  const line = curve([{ x: sourceX, y: sourceY }, ...data.bends, { ...end, y: end.y - 7 }]);
  const [from, to] = [stateOf(data.source)?.state, stateOf(data.target)?.state];
  const marks = {
    "data-edge": `${data.source} to ${data.target}`,
    "data-lit": lit && (lit.get(data.target)?.includes(edge.source) ?? false),
    "data-selected": editing?.selectedEdge === id || undefined,
    "data-faulty": editing?.faultyEdges.has(id) || undefined,
    "data-idle": from === "skipped" || to === "skipped" || undefined,
  };
  const Label = editing ? "button" : "span";
  return (
    <g className="link" data-unusual={!edge.outcomes.includes("ok") || undefined} {...marks}>
      <path className="link-line" d={line} />
      <path className="link-arrow" d={`M${end.x},${end.y} l-4.5,-8 h9 z`} />
      {editing && <path className="link-reach" d={line} />}
      {label && (
        <EdgeLabelRenderer>
          <Label
            className="link-label nopan"
            title={edge.condition || undefined}
            style={{ left: labelAt.x, top: labelAt.y, zIndex: 3 * depth + 2 }}
            onClick={() => editing?.onSelectEdge(id)}
            {...marks}
          >
            {label}
          </Label>
        </EdgeLabelRenderer>
      )}
    </g>
  );
}

/** Passes through each point going straight down. */
function curve(points: Point[]) {
  return points
    .map(({ x, y }, index) => {
      const before = points[index - 1];
      if (!before) return `M${x},${y}`;
      const middle = (before.y + y) / 2;
      return `C${before.x},${middle} ${x},${middle} ${x},${y}`;
    })
    .join(" ");
}
