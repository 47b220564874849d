import { type ReactNode, useEffect, useRef } from "react";
import type { Schemas } from "../api";
import { Card } from "../ui";
import { counted, words } from "../ui/format";
import { reveal } from "../ui/reveal";

/** `lines[0].amount` as a form's `data-path` has it: `lines.0.amount`. */
export const formPath = (field: string) => field.replace(/\[(\d+)\]/g, ".$1").replace(/^\./, "");

export function Evidence(props: {
  evidence: Schemas["Evidence"];
  focused: string | undefined;
  actions?: ReactNode;
}) {
  const { evidence, focused } = props;
  const box = useRef<HTMLDListElement>(null);
  useEffect(() => {
    reveal(box.current?.querySelector<HTMLElement>(focused ? "mark[data-focused=true]" : "mark"));
  }, [focused]);
  if (!evidence.passages.length) return null;
  return (
    <Card title="What came in" className="review-evidence" actions={props.actions}>
      <dl ref={box} className="review-source scroll" tabIndex={0}>
        {evidence.passages.map(({ label, pieces }, place) => (
          <div key={place}>
            {label && <dt className="small muted">{label}</dt>}
            <dd className="review-text" dir="auto">
              {pieces.map((piece, at) => (
                <Piece key={at} piece={piece} focused={focused} />
              ))}
            </dd>
          </div>
        ))}
      </dl>
      {evidence.left_out > 0 && (
        <p className="small muted">Not shown: {counted(evidence.left_out, "more value")}.</p>
      )}
    </Card>
  );
}

function Piece({ piece, focused }: { piece: Schemas["Piece"]; focused: string | undefined }) {
  const paths = piece.fields.map(formPath);
  if (!paths.length) return piece.text;
  const names = paths.map((path) => words(path.split(".").at(-1) ?? "")).join(", ");
  return (
    <mark title={names} data-focused={paths.some((path) => path === focused)}>
      {piece.text}
    </mark>
  );
}

export function Facts({ facts }: { facts: Schemas["Fact"][] }) {
  if (!facts.length) return null;
  return (
    <dl className="review-facts">
      {facts.map((fact) => (
        <div key={fact.field}>
          {fact.label && <dt className="muted">{fact.label}</dt>}
          <dd className="review-text" dir="auto">
            {fact.is_blank ? <i className="muted">{fact.text}</i> : fact.text}
          </dd>
        </div>
      ))}
    </dl>
  );
}
