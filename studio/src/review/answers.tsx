import { type ComponentProps, type KeyboardEvent, useEffect, useRef } from "react";
import type { Schemas } from "../api";
import { fieldErrors, type Schema, SchemaForm, shapeOf } from "../forms";
import { same, valueAt } from "../json";
import { Badge, Button, Card, Notice } from "../ui";
import { counted, percent, words } from "../ui/format";
import { explainPress, useShortcuts } from "../ui/keys";
import { startOf, useKeptAnswer } from "./drafts";
import { Facts, formPath } from "./Evidence";
import { NotTaken, useHasApproved } from "./standing";

export type Send = (body: { value: unknown } | { accept: true }, verb: string) => void;
export type Controls = {
  question: Schemas["Question"];
  send: Send;
  isReady: boolean;
  busy: boolean;
  error: unknown;
};

/** The server has worded these for a reviewer, so the form need not know their rules. */
const marksOf = (error: unknown) =>
  fieldErrors(error).map(({ path, message }) => ({ path, message }));

function focusFirstField(form: HTMLFormElement | null, name?: string) {
  const named = name && form?.querySelector(`[data-path="${CSS.escape(name)}"]`);
  (named || form)?.querySelector<HTMLElement>("input, select, textarea")?.focus();
}

/** The schema with these fields before its others. */
function withFirst(schema: Schema, names: string[]): Schema {
  const properties = shapeOf(schema, schema).properties;
  if (!properties || !names.length) return schema;
  const place = (name: string) => (names.includes(name) ? names.indexOf(name) : names.length);
  const sorted = Object.entries(properties).sort(([a], [b]) => place(a) - place(b));
  return { ...schema, properties: Object.fromEntries(sorted) };
}

/** How sure the suggested value of a top-level field is. */
function FieldConfidence({ question, name }: { question: Schemas["Question"]; name: string }) {
  const chance = question.field_confidences[name];
  if (chance === undefined) return null;
  return question.unsure_fields.includes(name) ? (
    <Badge tone="warn">Check this: {percent(chance)} sure</Badge>
  ) : (
    <span className="muted small">{percent(chance)} sure</span>
  );
}

/** Not `disabled`, which would drop the focus for the moment that it is not ready. */
export function AnswerButton(
  props: ComponentProps<typeof Button> & { isReady: boolean; shortcut?: string },
) {
  const { isReady, shortcut, children, ...rest } = props;
  return (
    <Button aria-disabled={!isReady || undefined} aria-keyshortcuts={shortcut} {...rest}>
      {children}
      {shortcut && <kbd aria-hidden>{shortcut}</kbd>}
    </Button>
  );
}

/** Stands under the buttons, so that nothing moves beneath a finger. */
export function Outcome({ busy, error }: Controls) {
  const shown = useRef<HTMLDivElement>(null);
  useEffect(() => void shown.current?.scrollIntoView({ block: "nearest" }), [error]);
  if (busy) return <p role="status">Sending…</p>;
  return error ? (
    <div ref={shown}>
      <NotTaken error={error} />
    </div>
  ) : null;
}

function Permits({ question }: { question: Schemas["Question"] }) {
  return question.permits.map(({ tool, facts }, place) => (
    <section key={place} className="review-permit stack tight" aria-label="What approving allows">
      <p className="small muted">
        {question.is_trial
          ? "Outside a trial, approving would allow this"
          : "Approving allows exactly this"}
      </p>
      <h3>{words(tool)}</h3>
      <Facts facts={facts} />
    </section>
  ));
}

export function Approval(props: Controls) {
  const { question, send, isReady } = props;
  const hasApproved = useHasApproved(question);
  const form = useRef<HTMLFormElement>(null);
  const { approved: _, ...others } = (question.answer_schema.properties ?? {}) as Schema;
  const schema = { type: "object", properties: others, additionalProperties: false } as Schema;
  const [extras, setExtras] = useKeptAnswer(question.draft_key, {});
  const say = (approved: boolean) => () => {
    const value = { ...(extras as object), approved };
    if (form.current?.reportValidity()) send({ value }, approved ? "Approved" : "Refused");
  };
  useShortcuts({
    a: hasApproved ? () => explainPress("You have approved it already.") : { final: say(true) },
    r: { final: say(false) },
    e: () => focusFirstField(form.current),
  });
  return (
    <Card title="Your decision">
      <Permits question={question} />
      {/* Enter in the comment decides nothing. */}
      <form ref={form} className="stack" onSubmit={(event) => event.preventDefault()}>
        {Object.keys(others).length > 0 && (
          <SchemaForm
            schema={schema}
            value={extras}
            onChange={setExtras}
            errors={marksOf(props.error)}
          />
        )}
        <div className="review-buttons">
          {!hasApproved && (
            <AnswerButton kind="primary" shortcut="A" isReady={isReady} onClick={say(true)}>
              {question.is_trial ? "Approve the trial" : "Approve"}
            </AnswerButton>
          )}
          <AnswerButton kind="danger" shortcut="R" isReady={isReady} onClick={say(false)}>
            Refuse
          </AnswerButton>
        </div>
        <Outcome {...props} />
      </form>
      {Object.keys(others).length > 0 && (
        <p className="small muted key-hints">
          <kbd>E</kbd> write <kbd>Esc</kbd> stop writing
        </p>
      )}
    </Card>
  );
}

export function AnswerForm(props: Controls) {
  const { question, send, isReady, error } = props;
  const form = useRef<HTMLFormElement>(null);
  const { has_candidate, max_words } = question;
  const schema = question.answer_schema as Schema;
  const start = startOf(question);
  const [value, setValue] = useKeptAnswer(question.draft_key, start);
  const isUnchanged = has_candidate && same(value, start);
  const submit = () => {
    if (!form.current?.reportValidity()) return;
    if (isUnchanged) send({ accept: true }, "Accepted");
    else send({ value: value ?? null }, has_candidate ? "Corrected" : "Answered");
  };
  const onKeyDown = (event: KeyboardEvent) => {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    submit();
  };
  const edit = () => focusFirstField(form.current, question.unsure_fields[0]);
  useShortcuts({ a: has_candidate && { final: submit }, e: edit });

  const unstated = question.evidence.unstated
    .map((field) => formPath(field).split(".").filter(Boolean))
    .filter((path) => valueAt(value, path) === valueAt(start, path))
    .map((path) => ({
      path: path.map((part) => (/^\d+$/.test(part) ? Number(part) : part)),
      message: "The text does not say this.",
    }));
  return (
    <Card title={has_candidate ? "Suggested answer" : "Your answer"}>
      <Permits question={question} />
      {/* Enter sends nothing: on a phone it is pressed to leave a field. */}
      <form
        ref={form}
        className="stack"
        onKeyDown={onKeyDown}
        onSubmit={(event) => event.preventDefault()}
      >
        <SchemaForm
          schema={withFirst(schema, question.unsure_fields)}
          root={schema}
          label="Answer"
          value={value}
          onChange={setValue}
          errors={[...unstated, ...marksOf(error)]}
          note={(path) =>
            path.length === 1 &&
            same(valueAt(value, path), valueAt(start, path)) && (
              <FieldConfidence question={question} name={String(path[0])} />
            )
          }
          widget={({ path, schema, value, onChange }) =>
            !path.length && schema.type === "string" && !schema.format
              ? (control) => (
                  <textarea
                    {...control}
                    rows={8}
                    value={String(value ?? "")}
                    onChange={(event) => onChange(event.target.value)}
                  />
                )
              : undefined
          }
        />
        {max_words && <p className="small muted">At most {counted(max_words, "word")}.</p>}
        {isUnchanged && question.candidate_problem && !error && (
          <Notice tone="warn">It needs correcting first: {question.candidate_problem}.</Notice>
        )}
        <div className="review-buttons">
          <AnswerButton
            onClick={submit}
            kind="primary"
            shortcut={has_candidate ? "A" : undefined}
            isReady={isReady}
          >
            {isUnchanged ? "Accept" : has_candidate ? "Save correction" : "Send answer"}
          </AnswerButton>
          {has_candidate && !isUnchanged && (
            <Button kind="quiet" onClick={() => setValue(start)}>
              Undo changes
            </Button>
          )}
        </div>
        <Outcome {...props} />
      </form>
      <p className="small muted key-hints">
        <kbd>E</kbd> edit <kbd>Ctrl+Enter</kbd> send <kbd>Esc</kbd> stop editing
      </p>
    </Card>
  );
}
