import { CircleCheck, Plus, SkipForward, Undo2 } from "lucide-react";
import { type MouseEvent, useEffect, useRef, useState } from "react";
import { Badge, Button, Card, Empty, ErrorNotice, Loading } from "../ui";
import { count, counted } from "../ui/format";
import { useShortcuts } from "../ui/keys";
import type { Teaching } from "./teaching";
import { type Shown, useQuestions } from "./useQuestions";

const KEYS = 9;
const GUESSES = 5;

const folded = (text: string) =>
  text
    .toLowerCase()
    .replace(/[\s_-]+/g, " ")
    .trim();

/** The second click of a double click would land on the next row. */
const single = (action: () => void) => (event: MouseEvent) => event.detail < 2 && action();

/** Few labels keep their places and keys. Of many, the likeliest are offered. */
function offered({ labels, question }: Shown, search: string) {
  const rank = (name: string) =>
    folded(name) === search ? -1 : [...question.guesses, name].indexOf(name);
  const ranked = labels.toSorted((a, b) => rank(a.name) - rank(b.name));
  if (!search) return labels.length <= KEYS ? labels : ranked.slice(0, GUESSES);
  const words = search.split(" ");
  return ranked.filter(({ name }) => words.every((word) => folded(name).includes(word)));
}

export function Answering(props: {
  teaching: Teaching;
  onlySample: boolean;
  onResults: () => void;
}) {
  const { teaching, onlySample } = props;
  const questions = useQuestions(teaching, onlySample);
  const { shown, isBusy } = questions;
  const [typed, setTyped] = useState("");
  const box = useRef<HTMLInputElement>(null);
  const row = useRef<HTMLQuoteElement>(null);
  const search = folded(typed);
  const options = shown ? offered(shown, search) : [];

  useEffect(() => {
    setTyped("");
    box.current?.blur();
    row.current?.scrollIntoView({ block: "nearest" });
  }, [shown]);

  // No letter is a shortcut: it begins a search, and from then on every key is text.
  const numbered = search ? [] : options.slice(0, KEYS);
  const digits = numbered.map(({ name }, at) => [at + 1, () => questions.answer(name)]);
  const toSearch = () => box.current?.focus();
  useShortcuts({
    ...Object.fromEntries(digits),
    0: questions.skip,
    "ctrl+z": questions.undo,
    "/": toSearch,
    letter: toSearch,
  });

  return (
    <Card
      title="Which label fits this row?"
      subtitle={`${counted(teaching.examples, "answer")} taught, and ${count(teaching.sample)} kept to test with. Each is saved at once.`}
      className="teach-answering"
    >
      {shown === undefined && !questions.error && <Loading />}
      {shown === null && (
        <Empty
          icon={CircleCheck}
          title={onlySample ? "No test row is left" : "No row is left"}
          action={
            <div className="row">
              <Button kind="primary" onClick={props.onResults}>
                Go to the results
              </Button>
              {questions.skipped > 0 && (
                <Button onClick={questions.unskip}>Ask the skipped rows again</Button>
              )}
            </div>
          }
        />
      )}
      {shown && (
        <div className="stack" aria-busy={isBusy}>
          <blockquote ref={row} className="teach-row teach-text" dir="auto" aria-live="polite">
            {shown.question.text}
          </blockquote>
          <form
            onSubmit={(event) => {
              event.preventDefault();
              if (search && options[0]) questions.answer(options[0].name);
            }}
          >
            <input
              ref={box}
              className="teach-wide"
              aria-label="Find or add a label"
              placeholder="Type to find or add a label"
              maxLength={100}
              enterKeyHint="done"
              value={typed}
              onChange={({ target }) => setTyped(target.value)}
              onKeyDown={({ key, currentTarget }) => {
                if (key !== "Escape") return;
                setTyped("");
                currentTarget.blur();
              }}
            />
          </form>
          <div className="teach-options">
            {options.slice(0, KEYS).map(({ name, description }, place) => (
              <Button key={place} onClick={single(() => questions.answer(name))}>
                {(!search || place === 0) && <kbd>{search ? "Enter" : place + 1}</kbd>}
                <span className="grow teach-text">
                  {name} <span className="muted small">{description}</span>
                </span>
                {name === shown.question.guesses[0] && <Badge tone="accent">Best guess</Badge>}
              </Button>
            ))}
            {search && !options.some(({ name }) => folded(name) === search) && (
              <Button icon={Plus} onClick={single(() => questions.answer(typed.trim(), true))}>
                <span className="grow teach-text">Answer with a new label, “{typed.trim()}”</span>
              </Button>
            )}
          </div>
        </div>
      )}
      <ErrorNotice error={questions.error} retry={shown ? undefined : questions.retry} />
      <div className="row">
        <Button icon={Undo2} disabled={!questions.canUndo} onClick={single(questions.undo)}>
          Undo <kbd>Ctrl+Z</kbd>
        </Button>
        <Button icon={SkipForward} disabled={!shown} onClick={single(questions.skip)}>
          Skip <kbd>0</kbd>
        </Button>
        <span className="muted teach-text" role="status">
          {questions.note}
        </span>
      </div>
      {onlySample && shown && (
        <p className="muted small">
          Only test rows are being asked.{" "}
          <Button small onClick={props.onResults}>
            Back to the results
          </Button>
        </p>
      )}
    </Card>
  );
}
