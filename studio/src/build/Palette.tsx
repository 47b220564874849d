import { useState } from "react";
import type { Schema } from "../forms";
import { OP_TYPE } from "../graph/Graph";
import { type Family, lookOf, OPS } from "../graph/ops";
import { idOf } from "../graph/paths";
import { Segments, Ticked } from "../ui";
import { useBench } from "./fields/Fields";
import { type Spot, spotAfter } from "./starters";
import { outlineOf } from "./workflow";

const FAMILIES: [Family, string][] = [
  ["model", "Ask a model"],
  ["action", "Act"],
  ["flow", "Flow"],
  ["data", "Data"],
];
const SIDES = [
  { value: "inside", label: "Inside" },
  { value: "after", label: "After" },
] as const;

export function Palette(props: { selected?: string; onAdd: (op: string, spot: Spot) => void }) {
  const { selected } = props;
  const { outline, catalogue } = useBench();
  const [side, setSide] = useState<"inside" | "after">("inside");
  const published = (catalogue.workflow_schema.$defs as { node: { properties: { op: Schema } } })
    .node.properties.op.enum as string[];
  const ops = [...new Set([...OPS.keys(), ...published])].filter((op) => published.includes(op));
  const hasBody = selected !== undefined && outlineOf(outline, selected) !== undefined;
  const isInside = hasBody && side === "inside";
  const spot =
    selected === undefined ? { scope: "" } : isInside ? { scope: selected } : spotAfter(selected);
  const hint = selected
    ? `A click adds it ${isInside ? "inside" : "after"} \`${idOf(selected)}\`.`
    : "Drag a block in, or click it.";
  return (
    <section className="palette" aria-label="Palette">
      {FAMILIES.map(([family, heading]) => (
        <div key={family}>
          <h2 className="muted small">{heading}</h2>
          {ops
            .filter((op) => lookOf(op).family === family)
            .map((op) => {
              const { icon: Icon, title, about } = lookOf(op);
              return (
                <button
                  key={op}
                  type="button"
                  aria-label={`Add ${title}`}
                  title={`${op}: ${about}`}
                  draggable
                  onDragStart={({ dataTransfer }) => dataTransfer.setData(OP_TYPE, op)}
                  onClick={() => props.onAdd(op, spot)}
                >
                  <span className="op-icon" data-family={family}>
                    <Icon />
                  </span>
                  {title}
                </button>
              );
            })}
        </div>
      ))}
      <footer className="stack tight">
        {hasBody && (
          <Segments label="Where to add" options={SIDES} value={side} onChange={setSide} />
        )}
        <p className="muted small">
          <Ticked text={hint} />
        </p>
      </footer>
    </section>
  );
}
