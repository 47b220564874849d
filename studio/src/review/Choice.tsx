import { useRef, useState } from "react";
import type { Schemas } from "../api";
import { asObject, type Json, own, type Value } from "../json";
import { Badge, Card } from "../ui";
import { count } from "../ui/format";
import { explainPress, useShortcuts } from "../ui/keys";
import { AnswerButton, type Controls, Outcome } from "./answers";
import { useKeptAnswer } from "./drafts";
import { Facts } from "./Evidence";

const NUMBERED = 9;
const MOST_SHOWN = 50;

type Option = { value: string | null; facts: Schemas["Fact"][] };

const takesSeveral = (question: Schemas["Question"]) => question.answer_schema.type === "array";

/** The options that were offered, or a classifier's labels. */
export function choicesOf(question: Schemas["Question"]): Option[] | undefined {
  if (question.kind === "choice") {
    const options: Option[] = question.options.map(({ id, facts }) => ({
      value: id,
      facts: facts.filter((fact) => fact.text !== id),
    }));
    return question.allows_none ? [...options, { value: null, facts: [] }] : options;
  }
  const schema = question.answer_schema;
  const labels = takesSeveral(question) ? asObject(schema.items as Value).enum : schema.enum;
  if (!Array.isArray(labels) || labels.some((each) => typeof each !== "string")) return undefined;
  return labels.map((value) => {
    const text = own(question.label_descriptions, value);
    return { value, facts: text ? [{ field: "", label: "", text, is_blank: false }] : [] };
  });
}

export function Choice(props: Controls & { choices: Option[] }) {
  const { question, choices, send } = props;
  const isMultiple = takesSeveral(question);
  const suggested = question.has_candidate ? [question.candidate as Value].flat() : [];
  const isSuggested = (each: Option) => suggested.includes(each.value);
  const [kept, keep] = useKeptAnswer(question.draft_key, suggested as Json[]);
  const picked = choices.filter((each) => [kept].flat().includes(each.value));
  const values = picked.map((each) => each.value);
  function choose(option: Option) {
    const others = isMultiple ? values.filter((value) => value !== option.value) : [];
    keep(isMultiple && picked.includes(option) ? others : [...others, option.value]);
  }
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
  // What is chosen stays in sight, so that nothing is sent unseen.
  const listed = matching.slice(0, MOST_SHOWN);
  const shown = [...listed, ...picked.filter((each) => !listed.includes(each))];
  const canSend = isMultiple || picked.length > 0;
  const isAsSuggested =
    question.has_candidate && picked.length === suggested.length && picked.every(isSuggested);
  function confirm() {
    if (!canSend) return explainPress("Choose one first.");
    const said = values.map((value) => value ?? "none").join(", ") || "none";
    send({ value: isMultiple ? values : values[0] }, `Chose ${said}`);
  }
  const digits = shown.slice(0, NUMBERED).map((each, at) => [at + 1, () => choose(each)]);
  useShortcuts({
    ...Object.fromEntries(digits),
    a: { final: confirm },
    e: () => searchBox.current?.focus(),
  });

  return (
    <Card title={isMultiple ? "Choose all that fit" : "Choose one"}>
      {isLong && (
        <input
          ref={searchBox}
          type="search"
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
        <fieldset className="review-options scroll" aria-label="Options" data-long={isLong}>
          {shown.map((each, at) => (
            <label key={JSON.stringify(each.value)}>
              <input
                type={isMultiple ? "checkbox" : "radio"}
                name="option"
                checked={picked.includes(each)}
                onChange={() => choose(each)}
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
          {!listed.length && <p className="muted">No option matches.</p>}
        </fieldset>
        {matching.length > listed.length && (
          <p className="small muted">
            Search to see {count(matching.length - listed.length)} more.
          </p>
        )}
        <div className="review-buttons">
          <AnswerButton
            type="submit"
            kind="primary"
            shortcut="A"
            isReady={props.isReady && canSend}
          >
            {isAsSuggested ? "Accept" : "Confirm"}
          </AnswerButton>
        </div>
        <Outcome {...props} />
        {isLong && (
          <p className="small muted key-hints">
            <kbd>E</kbd> search <kbd>Esc</kbd> stop searching
          </p>
        )}
      </form>
    </Card>
  );
}
