import {
  type ComponentProps,
  type KeyboardEvent,
  useId,
  useLayoutEffect,
  useRef,
  useState,
} from "react";
import type { Reference } from "../references";

const MOST_OFFERED = 40;

type Props = Omit<ComponentProps<"textarea">, "onChange" | "value"> & {
  text: string;
  onText: (text: string) => void;
  references: readonly Reference[];
  /** Outside an expression, a reference in the middle of a text needs `{{ }}`. */
  isExpression?: boolean;
  /** Enter breaks the line. */
  isProse?: boolean;
};

/** A text that offers what can be read here: when it is empty, and after a `$`. */
export function ExpressionInput({
  text,
  onText,
  references,
  isExpression,
  isProse,
  ...control
}: Props) {
  const list = useId();
  const area = useRef<HTMLTextAreaElement>(null);
  const caretWanted = useRef<number>(undefined);
  const [caret, setCaret] = useState<number>();
  const [active, setActive] = useState(-1);
  const before = text.slice(0, caret);
  const word = text === "" ? "" : before.match(/\$(?!\d)[\p{L}\d_.]*$/u)?.[0];
  const offered =
    caret === undefined || word === undefined
      ? []
      : references
          .filter(
            (each) =>
              each.text !== word && each.text.toLowerCase().includes(word.slice(1).toLowerCase()),
          )
          .slice(0, MOST_OFFERED);

  useLayoutEffect(() => {
    const wanted = caretWanted.current;
    caretWanted.current = undefined;
    if (wanted !== undefined) area.current?.setSelectionRange(wanted, wanted);
  });

  function take(reference: Reference) {
    const start = before.slice(0, before.length - (word?.length ?? 0));
    const isInBraces = start.lastIndexOf("{{") > start.lastIndexOf("}}");
    const rest = text.slice(before.length).replace(/^[\p{L}\d_.]*/u, "");
    const isBare = isExpression || isInBraces || /^\$[a-z]/.test(start) || start + rest === "";
    const taken = start + (isBare ? reference.text : `{{ ${reference.text} }}`);
    caretWanted.current = taken.length;
    setCaret(undefined);
    onText(taken + rest);
  }

  function onKeyDown(event: KeyboardEvent) {
    const chosen = offered[active];
    const move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (offered.length === 0) return;
    if (move)
      setActive((Math.max(active, move < 0 ? 0 : -1) + move + offered.length) % offered.length);
    else if (event.key === "Escape") setCaret(undefined);
    else if (event.key === "Enter" && chosen) take(chosen);
    else if (event.key === "Enter") return setCaret(undefined);
    else return;
    event.preventDefault();
  }

  return (
    <div className="expression">
      <textarea
        {...control}
        ref={area}
        className={`${isProse ? "prose" : "line"} ${isExpression || text.startsWith("$") ? "code" : ""}`}
        autoCapitalize="off"
        rows={isProse ? 3 : 1}
        spellCheck={false}
        role="combobox"
        aria-autocomplete="list"
        aria-controls={list}
        aria-expanded={offered.length > 0}
        aria-activedescendant={offered[active] && `${list}-${active}`}
        value={text}
        onKeyDown={onKeyDown}
        onFocus={() => setCaret(text === "" ? 0 : undefined)}
        onBlur={() => setCaret(undefined)}
        onClick={({ currentTarget }) => setCaret(currentTarget.selectionStart)}
        onChange={({ target }) => {
          setCaret(target.selectionStart);
          setActive(-1);
          onText(target.value);
        }}
      />
      <div
        id={list}
        role="listbox"
        aria-label="References"
        tabIndex={-1}
        hidden={offered.length === 0}
      >
        {offered.map((each, index) => (
          <div
            key={each.text}
            id={`${list}-${index}`}
            role="option"
            tabIndex={-1}
            aria-selected={index === active}
            ref={(option) =>
              void (index === active && option?.scrollIntoView({ block: "nearest" }))
            }
            onMouseDown={(event) => {
              event.preventDefault();
              take(each);
            }}
          >
            <code>{each.text}</code>
            <span className="muted small">{each.about}</span>
          </div>
        ))}
      </div>
    </div>
  );
}
