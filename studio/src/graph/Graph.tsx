import "@xyflow/react/dist/base.css";
import "./graph.css";
import {
  Background,
  Panel,
  Position,
  ReactFlow,
  ReactFlowProvider,
  useReactFlow,
} from "@xyflow/react";
import { Maximize, Minus, Plus } from "lucide-react";
import { type DragEvent, useEffect, useEffectEvent, useMemo, useRef } from "react";
import { Button } from "../ui";
import {
  Block,
  type BlockNode,
  type Editing,
  Link,
  type LinkEdge,
  type NodeState,
  type Shown,
  ShownContext,
} from "./elements";
import { type Layout, layOut, type Outline } from "./layout";
import { scopeOf } from "./paths";

/** What a drag from the palette carries. */
export const OP_TYPE = "application/x-lattice-op";

const NODE_TYPES = { block: Block };
const EDGE_TYPES = { link: Link };
const MARGIN = 32;
/** A graph that fits only below this zoom is shown from its top, where it can still be read. */
const READABLE = 0.55;
const MOST_DRAWN = 300;
const BUSY = ["running", "waiting", "in_doubt"];

type Props = Pick<Shown, "selected" | "onSelect" | "lit"> & {
  outline: Outline;
  /** By node path, such as `lines/check`. */
  states?: Readonly<Record<string, NodeState | undefined>>;
  editing?: Editing;
};

/** A workflow's blocks, laid out automatically. It fills its parent, which needs a height. */
export function Graph(props: Props) {
  return (
    <ReactFlowProvider>
      <Canvas {...props} />
    </ReactFlowProvider>
  );
}

function Canvas({ outline, states = {}, selected, onSelect, lit, editing }: Props) {
  const written = useMemo(() => JSON.stringify(outline), [outline]);
  const layout = useMemo(() => layOut(JSON.parse(written)), [written]);
  const { nodes, edges } = useMemo(() => elementsOf(layout), [layout]);
  const stateOf = (path: string) => (Object.hasOwn(states, path) ? states[path] : undefined);
  const busy = layout.nodes.findLast(({ path }) => BUSY.includes(stateOf(path)?.state ?? ""));
  const { frame, isMoved, fit, reveal, flow } = useView(layout, selected, busy?.path);

  function drop(event: DragEvent) {
    const op = event.dataTransfer.getData(OP_TYPE);
    if (!op) return;
    event.preventDefault();
    const { x, y } = flow.screenToFlowPosition({ x: event.clientX, y: event.clientY });
    const under = layout.nodes.findLast(
      (box) => x >= box.x && x <= box.x + box.width && y >= box.y && y <= box.y + box.height,
    );
    editing?.onDrop(op, under?.path ?? null);
  }

  return (
    <ShownContext value={{ stateOf, selected, onSelect, reveal, lit, editing }}>
      <section
        ref={frame}
        className={editing ? "graph editable" : "graph"}
        aria-label="Graph"
        onDragOver={(event) =>
          event.dataTransfer.types.includes(OP_TYPE) && editing && event.preventDefault()
        }
        onDrop={drop}
      >
        <ReactFlow
          nodes={nodes}
          edges={edges}
          nodeTypes={NODE_TYPES}
          edgeTypes={EDGE_TYPES}
          zIndexMode="manual"
          minZoom={0.05}
          maxZoom={2.5}
          nodesDraggable={false}
          nodesFocusable={false}
          edgesFocusable={false}
          nodesConnectable={Boolean(editing)}
          connectionRadius={48}
          deleteKeyCode={null}
          panActivationKeyCode={null}
          zoomOnDoubleClick={false}
          zoomOnScroll={false}
          panOnScroll={Boolean(editing)}
          preventScrolling={Boolean(editing)}
          onlyRenderVisibleElements={nodes.length > MOST_DRAWN}
          attributionPosition="bottom-right"
          isValidConnection={({ source, target }) =>
            source !== target && scopeOf(source) === scopeOf(target)
          }
          onConnect={({ source, target }) => editing?.onConnect(source, target)}
          onEdgeClick={(_, edge) => editing?.onSelectEdge(edge.id)}
          onPaneClick={editing?.onSelectNothing}
          onMove={(event) => {
            isMoved.current ||= Boolean(event);
          }}
        >
          <Background gap={20} />
          <Panel position="bottom-left" className="graph-zoom">
            <Button small icon={Plus} label="Zoom in" onClick={() => flow.zoomIn()} />
            <Button small icon={Minus} label="Zoom out" onClick={() => flow.zoomOut()} />
            <Button small icon={Maximize} label="Fit to the window" onClick={() => fit(0)} />
          </Panel>
        </ReactFlow>
      </section>
    </ShownContext>
  );
}

/** Keeps the graph, or else its busy block, in view until the user moves it; the selected always. */
function useView(layout: Layout, selected: string | null | undefined, busy: string | undefined) {
  const flow = useReactFlow();
  const frame = useRef<HTMLElement>(null);
  const isMoved = useRef(false);

  function fit(least: number) {
    const { clientWidth: width = 0, clientHeight: height = 0 } = frame.current ?? {};
    const fitting = Math.min(
      (width - 2 * MARGIN) / layout.width,
      (height - 2 * MARGIN) / layout.height,
    );
    // Blocks are laid out in pixels, so the reader's size of text is given as a zoom.
    const textSize = Number.parseFloat(getComputedStyle(document.documentElement).fontSize) / 16;
    const zoom = Math.max(Math.min(fitting, textSize), least * textSize, 0.05);
    const y = Math.max((height - layout.height * zoom) / 2, MARGIN);
    isMoved.current = false;
    const top = zoom > fitting ? layout.nodes.find((node) => node.y < MARGIN) : undefined;
    const isTooWide = top && layout.width * zoom > width * 1.5;
    const middle = isTooWide ? top.x + top.width / 2 : layout.width / 2;
    return flow.setViewport({ x: width / 2 - middle * zoom, y, zoom });
  }

  function reveal(path: string | null | undefined) {
    const box = layout.nodes.find((each) => each.path === path);
    if (!box || !frame.current) return;
    const { x, y, zoom } = flow.getViewport();
    const { clientWidth, clientHeight } = frame.current;
    const inside = (at: number, start: number, length: number, room: number) =>
      Math.max(Math.min(at, room - 8 - (start + length) * zoom), 8 - start * zoom);
    const moved = {
      x: inside(x, box.x, box.width, clientWidth),
      y: inside(y, box.y, box.height, clientHeight),
    };
    if (moved.x !== x || moved.y !== y) flow.setViewport({ ...moved, zoom });
  }

  const wanted = () => selected ?? (isMoved.current ? undefined : busy);
  const adjust = useEffectEvent(async () => {
    if (!isMoved.current) await fit(READABLE);
    reveal(wanted());
  });
  useEffect(() => {
    const observer = new ResizeObserver(() => adjust());
    if (frame.current) observer.observe(frame.current);
    return () => observer.disconnect();
  }, [layout]);
  const follow = useEffectEvent(() => reveal(wanted()));
  const target = selected ?? busy;
  useEffect(() => void (target && follow()), [target]);
  return { frame, isMoved, fit, reveal, flow };
}

function elementsOf(layout: Layout): { nodes: BlockNode[]; edges: LinkEdge[] } {
  const nodes = layout.nodes.map((data): BlockNode => {
    const { path, x, y, width, height, depth } = data;
    const point = { x: width / 2, width: 1, height: 1 };
    return {
      id: path,
      type: "block",
      data,
      position: { x, y },
      width,
      height,
      zIndex: 3 * depth + 3,
      handles: [
        { ...point, type: "target", position: Position.Top, y: 0 },
        { ...point, type: "source", position: Position.Bottom, y: height },
      ],
    };
  });
  const edges = layout.edges.map((data): LinkEdge => {
    const { id, source, target, depth } = data;
    return { id, source, target, type: "link", data, zIndex: 3 * depth + 1 };
  });
  return { nodes, edges };
}
