import { type Schema, SchemaForm } from "../forms";

export type Caps = { max_usd?: number; max_tokens?: number };

const SCHEMA: Schema = {
  properties: {
    max_usd: { title: "Most dollars", type: "number", minimum: 0 },
    max_tokens: { title: "Most tokens", type: "integer", minimum: 0 },
  },
};

export function CapsFields(props: {
  of: "run" | "batch";
  caps: Caps;
  onChange: (caps: Caps) => void;
}) {
  const isCapped = Object.keys(props.caps).length > 0;
  return (
    <details className="run-options">
      <summary>Spending caps{isCapped && " (set)"}</summary>
      <SchemaForm
        schema={SCHEMA}
        value={props.caps}
        onChange={(caps) => props.onChange(caps as Caps)}
      />
      <p className="muted small">
        The {props.of} stops before a call that could pass a cap, and can be resumed with a higher
        one.
      </p>
    </details>
  );
}
