import { useRef } from "react";
import { type Reading, useDraft } from "../forms/draft";
import { Field } from "../ui";
import { count, counted, dollars } from "../ui/format";

export type Caps = { max_usd?: number; max_tokens?: number };
type Stored = { max_usd: number | null; max_tokens: number | null };
type Props = { caps: Caps; now?: Stored; onChange: (caps: Caps) => void };

const HIGHEST = 1e9;
const FIELDS = {
  max_usd: {
    label: "Most dollars",
    digits: /^(\d+\.?\d*|\.\d+)$/,
    problem: "Write an amount such as 2.50, with no commas or signs.",
    inputMode: "decimal",
    shown: dollars,
  },
  max_tokens: {
    label: "Most tokens",
    digits: /^\d+$/,
    problem: "Write a whole number such as 50000, with no commas.",
    inputMode: "numeric",
    shown: count,
  },
} as const;

export const hasCap = (caps: Caps) => Object.values(caps).some((cap) => cap !== undefined);

export const capsInWords = ({ max_usd, max_tokens }: Stored) =>
  [max_usd !== null && dollars(max_usd), max_tokens !== null && counted(max_tokens, "token")]
    .filter(Boolean)
    .join(" and ");

export function CapsForm(props: Props) {
  return (
    <div className="run-across">
      <Cap name="max_usd" {...props} />
      <Cap name="max_tokens" {...props} />
    </div>
  );
}

function Cap({ name, caps, now, onChange }: Props & { name: keyof Caps }) {
  const { label, digits, problem, inputMode, shown } = FIELDS[name];
  function read(typed: string): Reading {
    const text = typed.trim();
    if (text === "") return { value: undefined };
    // What is no cap is kept as text, so that the form cannot be sent without one.
    if (!digits.test(text)) return { value: text, problem };
    if (Number(text) > HIGHEST) return { value: text, problem: `The most is ${count(HIGHEST)}.` };
    return { value: Number(text) };
  }
  const field = {
    value: caps[name],
    onChange: (cap: unknown) => onChange({ ...caps, [name]: cap }),
  };
  const draft = useDraft(field, (value) => String(value ?? ""), read);
  const current = now?.[name];
  return (
    <Field
      label={label}
      error={draft.problem}
      hint={current != null && `It is ${shown(current)} now. What is spent already counts too.`}
    >
      {(control) => (
        <input {...control} {...draft.control} inputMode={inputMode} autoComplete="off" />
      )}
    </Field>
  );
}

export function FoldedCaps({ of, ...props }: Props & { of: "run" | "batch" }) {
  const fold = useRef<HTMLDetailsElement>(null);
  return (
    <details
      ref={fold}
      className="run-options"
      // A browser cannot point at a mistake that is folded away, and would say nothing.
      onInvalidCapture={() => fold.current?.setAttribute("open", "")}
    >
      <summary>Spending caps{hasCap(props.caps) && " (set)"}</summary>
      <CapsForm {...props} />
      <p className="muted small">
        The {of} stops before a call that could pass a cap, and can be resumed with a higher one.
      </p>
    </details>
  );
}
