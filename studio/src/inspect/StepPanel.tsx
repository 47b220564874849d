import { MousePointerClick } from "lucide-react";
import { useEffect, useRef } from "react";
import { useApi } from "../api";
import { STATES } from "../graph/states";
import { Badge, Card, Empty, Loaded } from "../ui";
import { cost, count, duration, percent } from "../ui/format";
import { MoveView } from "./moves";
import { Figures, rungName } from "./values";

const ORIGINS = {
  inherited: "This result was inherited from the original run.",
  set: "This result was set by hand when the run was forked.",
};

export function StepPanel({ runId, path }: { runId: string; path: string | undefined }) {
  const params = path ? { path: { run_id: runId }, query: { path } } : null;
  const query = useApi("/api/runs/{run_id}/step", params);
  const top = useRef<HTMLDivElement>(null);
  const isLoaded = query.data !== undefined;
  useEffect(() => {
    if (isLoaded) top.current?.scrollIntoView({ block: "nearest" });
  }, [isLoaded]);

  if (!path) {
    return (
      <Card>
        <Empty icon={MousePointerClick} title="Choose a step">
          Pick one in the timeline or the graph to see its prompts, replies and calls.
        </Empty>
      </Card>
    );
  }
  if (query.error?.code === "unknown_step") {
    return (
      <Card title={path}>
        <p className="muted">The run has not reached this step.</p>
      </Card>
    );
  }
  const state = query.data && STATES[query.data.state];
  const badge = state && <Badge tone={state.tone}>{state.label}</Badge>;
  return (
    <Card title={path} subtitle={query.data?.op} actions={badge}>
      <Loaded query={query}>
        {(step) => (
          <>
            <div ref={top} className="inspect-anchor">
              <Figures
                of={{
                  "Answered by": step.rung && rungName(step.rung),
                  Confidence: step.confidence !== null && percent(step.confidence),
                  Time: step.ended_at !== null && duration(step.ended_at - step.began_at),
                  Tokens: step.tokens > 0 && count(step.tokens),
                  Cost: (step.tokens > 0 || step.cost_usd !== 0) && cost(step),
                }}
              />
            </div>
            {step.field_confidences && (
              <Figures
                of={Object.fromEntries(
                  Object.entries(step.field_confidences).map(([name, chance]) => [
                    `Confidence in ${name}`,
                    percent(chance),
                  ]),
                )}
              />
            )}
            {step.origin && <p className="muted">{ORIGINS[step.origin]}</p>}
            <ol className="inspect-moves">
              {step.moves.map((move, place) => (
                <MoveView key={place} runId={runId} move={move} diff={step.diffs[place]} />
              ))}
            </ol>
          </>
        )}
      </Loaded>
    </Card>
  );
}
