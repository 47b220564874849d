import type { ReactNode } from "react";
import { Link } from "wouter";
import type { Schemas } from "../api";
import { STATES } from "../graph/states";
import { Ticked, type Tone } from "../ui";
import { stepAddress } from "../ui/address";
import { cost, counted, dateTime, duration, percent, words } from "../ui/format";
import { rungName, Shown, Text } from "./values";

type Move = Schemas["StepDetail"]["moves"][number];
type Diff = Schemas["Change"][];

const PURPOSES = {
  answer: "Asked",
  repair: "Repair by",
  escalation: "Asked",
  confidence: "Second opinion from",
};
const CAUSES: Record<string, string> = {
  invalid: "no valid answer was given",
  unsure: "the answer was not sure enough",
  refused: "the model refused",
  truncated: "the reply was cut off",
  too_long: "the input was too long",
  unavailable: "the model could not be reached",
};
const FINISHES = { stop: "Reply", truncated: "Reply, cut off", refused: "Refusal" };

export function MoveView({ runId, move, diff }: { runId: string; move: Move; diff?: Diff }) {
  switch (move.kind) {
    case "model":
      return <ModelCall call={move} diff={diff} />;
    case "tool":
      return <ToolCall call={move} />;
    case "question":
    case "doubt":
      return <Asked asked={move} />;
    case "guess":
      return (
        <Entry title="The learned head's guess" facts={[`${percent(move.confidence)} sure`]}>
          {move.ranked.length ? <Chances ranked={move.ranked} /> : <Shown value={move.answer} />}
        </Entry>
      );
    case "rejected":
      return (
        <Entry title="Rejected" tone="bad">
          {[...new Set(move.complaints.map((each) => each.message))].map((message) => {
            const alike = move.complaints.filter((each) => each.message === message && each.field);
            return (
              <p key={message}>
                {alike.length > 0 && (
                  <strong>{alike.map((each) => each.field).join(", ")}: </strong>
                )}
                <Ticked text={message} />
              </p>
            );
          })}
        </Entry>
      );
    case "repair":
      return <Entry title={`Asking again for ${move.fields.join(", ") || "the whole answer"}`} />;
    case "escalation":
      return (
        <Entry
          title={`Escalated from ${rungName(move.source ?? "")} to ${move.target}`}
          tone="warn"
        >
          <p>
            Because {CAUSES[move.cause] ?? "of this"} (<code>{move.cause}</code>).
          </p>
        </Entry>
      );
    case "corrected":
      return (
        <Entry title="Mended without asking again">
          <p>{move.fixes.join("; ")}</p>
        </Entry>
      );
    case "note":
      return <Entry title={<Ticked text={move.text} />} />;
    case "end":
      return <Ending runId={runId} end={move} />;
  }
}

function Entry(props: { title: ReactNode; tone?: Tone; facts?: unknown[]; children?: ReactNode }) {
  return (
    <li className="stack tight" data-tone={props.tone ?? "neutral"}>
      <div className="row">
        <h3>{props.title}</h3>
        <span className="small muted">{props.facts?.filter(Boolean).join(" · ")}</span>
      </div>
      {props.children}
    </li>
  );
}

function Failure({ of }: { of: Schemas["Fault"] | null }) {
  if (!of) return null;
  return (
    <p>
      <code>{of.code}: </code>
      <Ticked text={of.message} />
    </p>
  );
}

function factsOf({ at, ended_at, is_withdrawn, usage }: Schemas["ModelMove" | "ToolMove"]) {
  if (ended_at === null) return [is_withdrawn ? "not carried out" : "no result yet"];
  const tokens = usage?.tokens && counted(usage.tokens, "token");
  const cached = usage?.cached_tokens && `${usage.cached_tokens} cached`;
  return [duration(ended_at - at), tokens, cached, usage && cost(usage)];
}

function ModelCall({ call, diff }: { call: Schemas["ModelMove"]; diff?: Diff }) {
  const sure = call.confidence !== null && `${percent(call.confidence)} sure`;
  return (
    <Entry
      title={`${PURPOSES[call.purpose]} ${call.rung}`}
      tone={call.failure ? "bad" : "accent"}
      facts={[call.model, ...factsOf(call), sure]}
    >
      <details>
        <summary className="small muted">
          Prompt ({counted(call.messages.length, "message")})
        </summary>
        {call.messages.map(({ role, content }, place) => (
          <Labelled key={place} label={words(role)} text={content} />
        ))}
        {call.reply_schema && (
          <Labelled label="Schema of the reply" text={JSON.stringify(call.reply_schema, null, 2)} />
        )}
      </details>
      {call.reply !== null && <Labelled label={FINISHES[call.finish]} text={call.reply} />}
      {diff && <Changes diff={diff} />}
      <Failure of={call.failure} />
    </Entry>
  );
}

function Labelled({ label, text }: { label: string; text: string }) {
  return (
    <figure>
      <figcaption className="small muted">{label}</figcaption>
      <Text text={text} />
    </figure>
  );
}

function Changes({ diff }: { diff: Diff }) {
  if (diff.every((change) => change.kind === "same")) {
    return <p className="muted">The repair changed nothing.</p>;
  }
  return (
    <figure>
      <figcaption className="small muted">What the repair changed</figcaption>
      <pre className="inspect-diff">
        {diff.map(({ kind, text }, place) => {
          const Mark = ({ same: "span", removed: "del", added: "ins" } as const)[kind];
          return <Mark key={place}>{text}</Mark>;
        })}
      </pre>
    </figure>
  );
}

function Chances({ ranked }: { ranked: Schemas["Chance"][] }) {
  return ranked.slice(0, 4).map(({ answer, probability }) => (
    <div key={String(answer)} className="inspect-chance">
      <span className="truncate">{String(answer ?? "none")}</span>
      <span className="inspect-track">
        <span style={{ width: `${100 * probability}%` }} />
      </span>
      <span className="number small muted">{percent(probability)}</span>
    </div>
  ));
}

function ToolCall({ call }: { call: Schemas["ToolMove"] }) {
  const spared = call.failure ? "Not called" : "Reused an earlier call's result";
  return (
    <Entry
      title={call.was_called ? "Called" : spared}
      tone={call.failure ? "bad" : "accent"}
      facts={[call.effect, ...factsOf(call)]}
    >
      <Text text={call.call} />
      <Failure of={call.failure} />
    </Entry>
  );
}

function Asked({ asked }: { asked: Schemas["PersonMove"] }) {
  const isQuestion = asked.kind === "question";
  const verb = isQuestion ? "Answered" : "Resolved";
  return (
    <>
      <Entry title={isQuestion ? "Asked a person" : "In doubt"} tone="warn">
        <Text text={asked.ask} plain />
        {asked.permits.map((call) => (
          <Labelled key={call} label="Approving permits" text={call} />
        ))}
        {asked.assignee && <p className="muted">Assigned to {asked.assignee}.</p>}
        {asked.is_withdrawn && <p className="muted">It was closed unanswered.</p>}
        {isQuestion && !asked.is_withdrawn && asked.ended_at === null && (
          <Link href={`/review/${asked.request_id}`}>
            {asked.assignee ? "See" : "Answer"} it in Review
          </Link>
        )}
      </Entry>
      {asked.ended_at !== null && (
        <Entry
          title={asked.by ? `${verb} by ${asked.by}` : asked.failure ? "Not answered" : verb}
          facts={[
            dateTime(asked.ended_at),
            ...asked.approved_by.map((name) => `approved first by ${name}`),
          ]}
        >
          {asked.failure ? <Failure of={asked.failure} /> : <Shown value={asked.value} />}
        </Entry>
      )}
    </>
  );
}

function Ending({ runId, end }: { runId: string; end: Schemas["EndMove"] }) {
  const { label, tone } = STATES[end.ending];
  const isOk = end.ending === "ok";
  return (
    <Entry title={isOk ? "Result" : label} tone={tone}>
      {end.ending === "skipped" && <p className="muted">No edge that leads here was taken.</p>}
      <Failure of={end.failure} />
      {end.failed_at && (
        <Link href={stepAddress(runId, end.failed_at)}>It began at {end.failed_at}</Link>
      )}
      {!isOk && end.has_value && <p className="small muted">Last candidate</p>}
      {(isOk || end.has_value) && <Shown value={end.value} />}
    </Entry>
  );
}
