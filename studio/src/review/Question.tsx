import { type FocusEvent, useEffect, useRef, useState } from "react";
import { Link } from "wouter";
import { ApiError, api, call, type Schemas, useAction } from "../api";
import { useSession } from "../frame/session";
import { Badge, Button, Card, Notice } from "../ui";
import { stepAddress } from "../ui/address";
import { ago, dateTime, words } from "../ui/format";
import { AnswerForm, Approval, type Send } from "./answers";
import { Choice, choicesOf } from "./Choice";
import { forgetDraft } from "./drafts";
import { Facts } from "./Evidence";
import { useHasPaused } from "./keys";
import { Source } from "./Source";

const SOON_SECONDS = 3600;

export function Question(props: {
  question: Schemas["Question"];
  by: string | undefined;
  reload: () => Promise<unknown>;
  onNext: (said?: string) => Promise<void>;
}) {
  const { question, by } = props;
  const heading = useRef<HTMLHeadingElement>(null);
  const [focused, setFocused] = useState<string>();
  const [wasLate, setWasLate] = useState(false);
  const { person } = useSession();
  /** Tells this page's answer, sent again, from the same answer by another unnamed reviewer. */
  const [key] = useState(() => crypto.getRandomValues(new Uint32Array(4)).join("-"));
  const hasPaused = useHasPaused();
  useEffect(() => {
    if (!document.activeElement?.matches("header input, header select")) heading.current?.focus();
  }, []);

  const answer = useAction<Parameters<Send>>(async (body, verb) => {
    const params = { path: { request_id: question.request_id } };
    let said = verb;
    try {
      const { standing } = await call(
        api.POST("/api/inbox/{request_id}/answer", { params, body: { ...body, by, key } }),
      );
      if (standing === "open") said = `${verb}, and waiting for another person`;
    } catch (error) {
      if (!(error instanceof ApiError && error.code === "already_closed")) throw error;
      setWasLate(true);
      return props.reload();
    }
    forgetDraft(question.draft_key);
    await props.onNext(`${said}: ${question.ask}`);
    return props.reload();
  });
  const isReady = hasPaused && !answer.busy;
  const send: Send = (...args) => void (isReady && answer.run(...args));
  const controls = { question, send, isReady, error: answer.error };
  const choices = choicesOf(question);
  const follow = ({ target }: FocusEvent) =>
    setFocused(target.closest<HTMLElement>("[data-path]")?.dataset.path);

  return (
    <article
      className="stack"
      aria-label="Request"
      onFocus={follow}
      onBlur={() => setFocused(undefined)}
      onKeyDown={({ key }) => key === "Escape" && heading.current?.focus()}
    >
      <div className="stack tight">
        <div className="row small muted">
          <Badge>{words(question.workflow)}</Badge>
          <span title={dateTime(question.opened_at)}>Asked {ago(question.opened_at)}</span>
          {question.standing === "open" && <Deadline at={question.deadline} exact />}
          {question.run_id && (
            <Link href={stepAddress(question.run_id, question.step ?? "")}>Inspect the run</Link>
          )}
        </div>
        <h2 ref={heading} className="review-heading" tabIndex={-1}>
          {question.ask}
        </h2>
        <p className="muted">{question.why}</p>
        {question.standing === "open" && <Assignment question={question} person={person} />}
        {question.why_detail && <p className="muted small review-text">{question.why_detail}</p>}
      </div>
      <div className="review-sides">
        <Source question={question} focused={focused} />
        {question.standing !== "open" ? (
          <Closed question={question} wasLate={wasLate} onNext={() => props.onNext()} />
        ) : !question.may_answer ? null : choices ? (
          <Choice {...controls} choices={choices} />
        ) : question.kind === "approval" ? (
          <Approval {...controls} />
        ) : (
          <AnswerForm {...controls} />
        )}
      </div>
    </article>
  );
}

/** Says whom an open question waits for, where that is not simply its reader. */
function Assignment(props: { question: Schemas["Question"]; person: string | null }) {
  const { assignee, approvals, approved_by, may_answer } = props.question;
  if (may_answer && approvals === 1) return null;
  const hasApproved = props.person !== null && approved_by.includes(props.person);
  const others = approved_by.filter((name) => name !== props.person);
  return (
    <Notice>
      {!may_answer && `Only ${assignee} can answer this, signed in with a token of their own. `}
      {approvals > 1 && `It needs the approval of ${approvals} different people. `}
      {others.length > 0 && `Approved by ${others.join(" and ")}. `}
      {hasApproved && "You have approved it, and it waits for someone else. You can still refuse."}
    </Notice>
  );
}

export function Deadline({ at, exact }: { at: number | null; exact?: boolean }) {
  if (at === null) return null;
  const isSoon = at - Date.now() / 1000 < SOON_SECONDS;
  return (
    <Badge tone={isSoon ? "bad" : "warn"}>
      Due {exact && !isSoon ? `by ${dateTime(at)}` : ago(at)}
    </Badge>
  );
}

/** It stays on show until the reader moves on, so that no key meant for it lands on another. */
function Closed(props: { question: Schemas["Question"]; wasLate: boolean; onNext: () => void }) {
  const { standing, answered_by, answered_at, answer_facts, deadline } = props.question;
  const earlier = props.question.approved_by.map((name) => `Approved by ${name}. `).join("");
  const said = {
    answered: `${earlier}Answered by ${answered_by ?? "somebody"} on ${dateTime(answered_at ?? 0)}.`,
    timed_out: `Nobody answered by ${dateTime(deadline ?? 0)}, so this request has closed.`,
    withdrawn: "This request is no longer needed.",
    open: "",
  }[standing];
  return (
    <Card title="Closed">
      <Notice tone={props.wasLate ? "warn" : "neutral"}>
        {said} {props.wasLate && <strong>Your answer was not used.</strong>}
      </Notice>
      <Facts facts={answer_facts} />
      <div className="row">
        <Button kind="primary" onClick={props.onNext}>
          Next request <kbd>J</kbd>
        </Button>
      </div>
    </Card>
  );
}
