import { useRef, useState } from "react";
import type { Schemas } from "../api";
import { own } from "../json";
import { Badge, Card, ErrorNotice } from "../ui";
import { count } from "../ui/format";
import { AnswerButton, type Controls } from "./answers";
import { Facts } from "./Evidence";
import { useShortcuts } from "./keys";

const NUMBERED = 9;
const MOST_SHOWN = 50;

type Option = { value: string | null; facts: Schemas["Fact"][] };

/** The options that were offered, or a classifier's labels. */
export function choicesOf(question: Schemas["Question"]): Option[] | undefined {
  if (question.kind === "choice") {
    const options: Option[] = question.options.map(({ id, facts }) => ({
      value: id,
      facts: facts.filter((fact) => fact.text !== id),
    }));
    return question.allows_none ? [...options, { value: null, facts: [] }] : options;
  }
  const labels = question.answer_schema.enum;
  if (!Array.isArray(labels) || labels.some((each) => typeof each !== "string")) return undefined;
  return labels.map((value) => {
    const text = own(question.label_descriptions, value);
    return { value, facts: text ? [{ field: "", label: "", text, is_blank: false }] : [] };
  });
}

export function Choice(props: Controls & { choices: Option[] }) {
  const { question, choices, send } = props;
  const isSuggested = (each: Option) => question.has_candidate && each.value === question.candidate;
  const [chosen, choose] = useState(choices.find(isSuggested)?.value);
  const [search, setSearch] = useState("");
  const searchBox = useRef<HTMLInputElement>(null);

  const isLong = choices.length > NUMBERED;
  const matching = choices.filter(({ value, facts }) =>
    [value ?? "none of these", ...facts.map((fact) => fact.text)].some((text) =>
      text.toLowerCase().includes(search.trim().toLowerCase()),
    ),
  );
  // In a long list the suggestion leads. In a short one each label keeps its number.
  if (isLong) matching.sort((a, b) => Number(isSuggested(b)) - Number(isSuggested(a)));
  const shown = matching.slice(0, MOST_SHOWN);
  const picked = shown.find((each) => each.value === chosen);
  const confirm = () => picked && send({ value: picked.value }, `Chose ${picked.value ?? "none"}`);
  const digits = shown.slice(0, NUMBERED).map((each, at) => [at + 1, () => choose(each.value)]);
  useShortcuts({ ...Object.fromEntries(digits), a: confirm, e: () => searchBox.current?.focus() });

  return (
    <Card title="Choose one">
      {isLong && (
        <input
          ref={searchBox}
          aria-label="Search the options"
          placeholder={`Search ${count(choices.length)} options`}
          value={search}
          onChange={(event) => setSearch(event.target.value)}
        />
      )}
      <form
        className="stack"
        onSubmit={(event) => {
          event.preventDefault();
          confirm();
        }}
      >
        <fieldset className="review-options scroll" aria-label="Options">
          {shown.map((each, at) => (
            <label key={JSON.stringify(each.value)}>
              <input
                type="radio"
                name="option"
                checked={each === picked}
                onChange={() => choose(each.value)}
              />
              <div className="grow">
                <span className="row">
                  <strong className="review-text">{each.value ?? "None of these"}</strong>
                  {isSuggested(each) && <Badge tone="accent">Suggested</Badge>}
                </span>
                <Facts facts={each.facts} />
              </div>
              {at < NUMBERED && <kbd aria-hidden>{at + 1}</kbd>}
            </label>
          ))}
          {!shown.length && <p className="muted">No option matches.</p>}
        </fieldset>
        {matching.length > shown.length && (
          <p className="small muted">Search to see {count(matching.length - shown.length)} more.</p>
        )}
        <ErrorNotice error={props.error} />
        <div className="row">
          <AnswerButton
            type="submit"
            kind="primary"
            shortcut="A"
            isReady={props.isReady && Boolean(picked)}
          >
            {picked && isSuggested(picked) ? "Accept" : "Confirm"}
          </AnswerButton>
          {isLong && (
            <p className="small muted">
              <kbd>E</kbd> search <kbd>Esc</kbd> stop searching
            </p>
          )}
        </div>
      </form>
    </Card>
  );
}
