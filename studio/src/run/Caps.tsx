import { type Schema, SchemaForm } from "../forms";

export type Caps = { max_usd?: number; max_tokens?: number };

const SCHEMA: Schema = {
  properties: {
    max_usd: { title: "Most dollars", type: "number", minimum: 0 },
    max_tokens: { title: "Most tokens", type: "integer", minimum: 0 },
  },
};

type Props = { caps: Caps; onChange: (caps: Caps) => void };

export function CapsForm({ caps, onChange }: Props) {
  return <SchemaForm schema={SCHEMA} value={caps} onChange={(next) => onChange(next as Caps)} />;
}

export function FoldedCaps({ of, ...props }: Props & { of: "run" | "batch" }) {
  const isCapped = Object.keys(props.caps).length > 0;
  return (
    <details className="run-options">
      <summary>Spending caps{isCapped && " (set)"}</summary>
      <CapsForm {...props} />
      <p className="muted small">
        The {of} stops before a call that could pass a cap, and can be resumed with a higher one.
      </p>
    </details>
  );
}
