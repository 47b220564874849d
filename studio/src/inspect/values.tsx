import { useState } from "react";
import { isObject } from "../json";
import { Button } from "../ui";
import { count } from "../ui/format";

const FIRST_CHARS = 3000;
const MORE_CHARS = 100_000;
const MOST_FIELDS = 30;

const asText = (value: unknown) =>
  typeof value === "string" ? value : JSON.stringify(value ?? null, null, 2);

/** A long text is drawn a part at a time, so that a huge one cannot stall the page. */
export function Text({ text, plain }: { text: string; plain?: boolean }) {
  const [length, setLength] = useState(FIRST_CHARS);
  const Box = plain ? "p" : "pre";
  return (
    <div className="inspect-text">
      <Box dir="auto">{text.slice(0, length)}</Box>
      {text.length > length && (
        <Button small onClick={() => setLength(length + MORE_CHARS)}>
          Show more ({count(text.length - length)} characters left)
        </Button>
      )}
    </div>
  );
}

/** An object field by field, so that its texts read as they were written; the rest as JSON. */
export function Shown({ value }: { value: unknown }) {
  const fields = isObject(value) ? Object.entries(value) : [];
  if (!fields.length || fields.length > MOST_FIELDS) return <Text text={asText(value)} />;
  return (
    <dl className="inspect-fields">
      {fields.map(([name, each]) => (
        <div key={name}>
          <dt className="muted">{name}</dt>
          <dd>
            <Text text={asText(each)} plain={!isObject(each) && !Array.isArray(each)} />
          </dd>
        </div>
      ))}
    </dl>
  );
}

export function Figures({ of }: { of: Record<string, string | false | null> }) {
  return (
    <dl className="inspect-figures">
      {Object.entries(of)
        .filter(([, figure]) => figure)
        .map(([name, figure]) => (
          <div key={name}>
            <dt className="small muted">{name}</dt>
            <dd>{figure}</dd>
          </div>
        ))}
    </dl>
  );
}

export const rungName = (rung: string) => (rung === "learned" ? "the learned head" : rung);
