import { type ComponentProps, useMemo } from "react";
import { type Schemas, useApi } from "../api";
import { Graph } from "../graph";
import { STATES, type State } from "../graph/states";
import { Loaded } from "../ui";
import { count } from "../ui/format";

/** A block with steps in several states shows the first of these. */
const BY_URGENCY: State[] = [
  "in_doubt",
  "running",
  "waiting",
  "failed",
  "unsure",
  "stopped",
  "ok",
  "skipped",
];

type GraphProps = ComponentProps<typeof Graph>;

export function LiveGraph(
  props: { runId: string; progress: Schemas["Progress"] } & Pick<
    GraphProps,
    "selected" | "onSelect"
  >,
) {
  const { runId, progress, ...selection } = props;
  const outline = useApi("/api/runs/{run_id}/outline", { path: { run_id: runId } });
  const states = useMemo(
    () => Object.fromEntries(Object.entries(progress.nodes).map(([node, of]) => [node, lit(of)])),
    [progress.nodes],
  );
  return (
    <Loaded query={outline}>
      {(found) => <Graph outline={found.outline} states={states} {...selection} />}
    </Loaded>
  );
}

function lit(counts: Partial<Record<string, number>>) {
  const state = BY_URGENCY.find((each) => counts[each]) ?? "skipped";
  const total = BY_URGENCY.reduce((sum, each) => sum + (counts[each] ?? 0), 0);
  const told = state === "running" && counts.ok ? "ok" : state;
  const note = `${count(counts[told] ?? 0)} ${STATES[told].label.toLowerCase()}`;
  return { state, note: total > 1 ? note : undefined };
}
