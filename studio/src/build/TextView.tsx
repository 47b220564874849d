import { type KeyboardEvent, memo, useLayoutEffect, useRef } from "react";
import type { Finding } from "./workflow";

export type Jump = { line: number; column: number };

/** Past this, lines are not drawn one by one, so they have no colours or marks. */
const MOST_DECORATED = 3000;
const PIECE =
  /((?:^|(?<=\s))#.*)|("(?:[^"\\]|\\.)*"(?!:)|(?<![\p{L}\d])'[^']*')|((?:[\w$-]+|"[^"]*")(?=:(?:\s|$)))|(\$[a-z]+[\w.]*)/gu;
const PIECE_KINDS = ["comment", "quoted", "key", "reference"];

/** The file's text. The area is see-through, and lies on a copy that has the colours. */
export function TextView(props: {
  text: string;
  onChange: (text: string) => void;
  findings: readonly Finding[];
  jump?: Jump;
}) {
  const { text, jump, onChange } = props;
  const area = useRef<HTMLTextAreaElement>(null);
  const typed = useRef(text);
  const lines = text.split("\n");
  const marks = new Map(
    props.findings
      .toReversed()
      .filter(({ file, severity }) => !file && severity !== "info")
      .map(({ line, severity }) => [line, severity]),
  );

  useLayoutEffect(() => {
    const element = area.current;
    if (!jump || !element) return;
    const before = element.value.split("\n", jump.line);
    const end = before.join("\n").length;
    const rest = [...(before.at(-1) ?? "")].slice(jump.column - 1).join("");
    element.setSelectionRange(end - rest.length, end);
    element.focus({ preventScroll: true });
    const view = element.closest(".text-view");
    const height = Number.parseFloat(getComputedStyle(element).lineHeight);
    view?.scrollTo({ top: jump.line * height - view.clientHeight / 2 });
  }, [jump]);

  // After an undo, the caret belongs where the text changed, and not at its end.
  useLayoutEffect(() => {
    const before = typed.current;
    if (before === text) return;
    let end = 1;
    while (end <= text.length && text.at(-end) === before.at(-end)) end++;
    area.current?.setSelectionRange(text.length - end + 1, text.length - end + 1);
    typed.current = text;
  }, [text]);

  function change(next: string) {
    typed.current = next;
    onChange(next);
  }

  function keepIndent(event: KeyboardEvent<HTMLTextAreaElement>) {
    if (event.key !== "Enter" || event.nativeEvent.isComposing) return;
    const element = event.currentTarget;
    const { selectionStart: start, selectionEnd: end } = element;
    const indent = text.slice(0, start).split("\n").at(-1)?.match(/^ +/)?.[0];
    if (!indent) return;
    event.preventDefault();
    element.setRangeText(`\n${indent}`, start, end, "end");
    change(element.value);
  }

  return (
    <div className="text-view">
      <div className="numbers" aria-hidden>
        {lines.map((_, index) => index + 1).join("\n")}
      </div>
      <div className="written" aria-hidden>
        {lines.length > MOST_DECORATED
          ? `${text}\n`
          : lines.map((line, index) => (
              <Line key={index} line={line} mark={marks.get(index + 1)} />
            ))}
      </div>
      <textarea
        ref={area}
        aria-label="The workflow's text"
        wrap="off"
        spellCheck={false}
        autoCapitalize="off"
        value={text}
        onChange={(event) => change(event.target.value)}
        onKeyDown={keepIndent}
      />
    </div>
  );
}

const Line = memo(({ line, mark }: { line: string; mark?: string }) => {
  const pieces = line.length > 1000 ? [line] : line.split(PIECE);
  const kindOf = (index: number) => PIECE_KINDS[(index % (PIECE_KINDS.length + 1)) - 1];
  return (
    <div data-mark={mark}>
      {pieces.map(
        (piece, index) =>
          piece && (
            <span key={index} data-piece={kindOf(index)}>
              {piece}
            </span>
          ),
      )}
    </div>
  );
});
