/** Places an outline from top to bottom. A body is placed first, and is then one large block. */

import dagre from "@dagrejs/dagre";
import type { Schemas } from "../api";
import { pathIn } from "./paths";

export type Outline = Schemas["Outline"];
export type Point = { x: number; y: number };
type Size = { width: number; height: number };

export type PlacedNode = Point & Size & { path: string; depth: number; node: Outline["nodes"][0] };
export type PlacedEdge = {
  id: string;
  source: string;
  target: string;
  depth: number;
  edge: Outline["edges"][0];
  label: string;
  labelAt: Point;
  bends: Point[];
};
export type Layout = Size & { nodes: PlacedNode[]; edges: PlacedEdge[] };

const BLOCK: Size = { width: 216, height: 56 };
const BODY = { padding: 20, emptyHeight: 44 };
const LABEL = { character: 6.7, padding: 16, widest: 190, line: 16, mostLines: 3 };
/** Dagre recurses, and takes seconds, on a graph larger than this. */
const MOST_FOR_DAGRE = 400;

export function layOut(outline: Outline, scope = "", depth = 0): Layout {
  const bodies = new Map<string, Layout>();
  const sizes = new Map<string, Size>();
  for (const { id, body } of outline.nodes) {
    const inner = body && layOut(body, pathIn(scope, id), depth + 1);
    if (inner) bodies.set(id, inner);
    sizes.set(id, inner ? around(inner) : BLOCK);
  }
  const isSmall = outline.nodes.length + outline.edges.length / 2 <= MOST_FOR_DAGRE;
  const placed = (isSmall ? byDagre : inRows)(outline, sizes);
  const layout: Layout = { width: 0, height: 0, nodes: [], edges: [] };
  const reach = (x: number, y: number) => {
    layout.width = Math.max(layout.width, x);
    layout.height = Math.max(layout.height, y);
  };
  for (const node of outline.nodes) {
    const box = { ...(sizes.get(node.id) ?? BLOCK), ...(placed.corners.get(node.id) ?? ORIGIN) };
    layout.nodes.push({ ...box, path: pathIn(scope, node.id), depth, node });
    reach(box.x + box.width, box.y + box.height);
    const inner = bodies.get(node.id);
    if (!inner) continue;
    const [dx, dy] = [box.x + (box.width - inner.width) / 2, box.y + BLOCK.height + BODY.padding];
    const moved = <P extends Point>(point: P) => ({ ...point, x: point.x + dx, y: point.y + dy });
    for (const each of inner.nodes) layout.nodes.push(moved(each));
    for (const each of inner.edges) {
      layout.edges.push({ ...each, labelAt: moved(each.labelAt), bends: each.bends.map(moved) });
    }
  }
  outline.edges.forEach((edge, index) => {
    const { bends = [], labelAt = ORIGIN } = placed.routes[index] ?? {};
    const [source, target] = [pathIn(scope, edge.source), pathIn(scope, edge.target)];
    const id = edge.at ? JSON.stringify(edge.at) : `${scope}#${index}`;
    layout.edges.push({ id, source, target, depth, edge, label: labelOf(edge), labelAt, bends });
    reach(labelAt.x + labelSize(edge).width / 2, labelAt.y);
  });
  return layout;
}

export function labelOf({ outcomes, condition }: Outline["edges"][0]) {
  const ending = outcomes.join(" or ");
  const shortened = condition.replaceAll(/\$(vars|tmp)\./g, "");
  return [ending === "ok" ? "" : `if ${ending}`, shortened].filter(Boolean).join(", ");
}

const ORIGIN: Point = { x: 0, y: 0 };

const around = (body: Size): Size => ({
  width: Math.max(body.width, BLOCK.width) + 2 * BODY.padding,
  height: BLOCK.height + Math.max(body.height, BODY.emptyHeight) + 2 * BODY.padding,
});

function labelSize(edge: Outline["edges"][0]): Size {
  const length = labelOf(edge).length * LABEL.character;
  const lines = Math.min(Math.ceil(length / (LABEL.widest - 2 * LABEL.padding)), LABEL.mostLines);
  return {
    width: length && Math.min(length + LABEL.padding, LABEL.widest),
    height: lines * LABEL.line,
  };
}

type Placement = { corners: Map<string, Point>; routes: { bends: Point[]; labelAt: Point }[] };

function byDagre(outline: Outline, sizes: Map<string, Size>): Placement {
  const graph = new dagre.graphlib.Graph({ multigraph: true });
  graph.setGraph({ nodesep: 32, ranksep: 44, edgesep: 24 });
  // Dagre keys plain objects by id, and `constructor` is a fair name for a node.
  const key = (id: string) => `node ${id}`;
  for (const [id, size] of sizes) graph.setNode(key(id), { ...size });
  const links = outline.edges.map((edge, index) => {
    const link = { v: key(edge.source), w: key(edge.target), name: String(index) };
    graph.setEdge(link.v, link.w, { ...labelSize(edge), labelpos: "c" }, link.name);
    return link;
  });
  dagre.layout(graph);
  const corners = new Map<string, Point>();
  for (const [id, { width, height }] of sizes) {
    const { x, y } = graph.node(key(id));
    corners.set(id, { x: x - width / 2, y: y - height / 2 });
  }
  const routes = links.map((link) => {
    const { points, x, y } = graph.edge(link) as { points: Point[]; x?: number; y?: number };
    const middle = points[points.length >> 1] ?? ORIGIN;
    return { bends: points.slice(1, -1), labelAt: { x: x ?? middle.x, y: y ?? middle.y } };
  });
  return { corners, routes };
}

/** Each node goes in the row below its lowest source. Edges may cross. */
function inRows(outline: Outline, sizes: Map<string, Size>): Placement {
  const targets = new Map<string, string[]>([...sizes.keys()].map((id) => [id, []]));
  const waits = new Map<string, number>();
  for (const { source, target } of outline.edges) {
    targets.get(source)?.push(target);
    waits.set(target, (waits.get(target) ?? 0) + 1);
  }
  const corners = new Map<string, Point>();
  let row = [...sizes.keys()].filter((id) => !waits.has(id));
  for (let y = 0; corners.size < sizes.size; ) {
    if (row.length === 0) row = [...sizes.keys()].filter((id) => !corners.has(id)); // A cycle.
    const next: string[] = [];
    let [x, tallest] = [0, 0];
    for (const id of row) {
      const { width, height } = sizes.get(id) ?? BLOCK;
      corners.set(id, { x, y });
      [x, tallest] = [x + width + 32, Math.max(tallest, height)];
      for (const target of targets.get(id) ?? []) {
        waits.set(target, (waits.get(target) ?? 0) - 1);
        if (waits.get(target) === 0) next.push(target);
      }
    }
    [row, y] = [next, y + tallest + 80];
  }
  const routes = outline.edges.map(({ target }) => {
    const { x, y } = corners.get(target) ?? ORIGIN;
    return { bends: [], labelAt: { x: x + BLOCK.width / 2, y: y - 36 } };
  });
  return { corners, routes };
}
