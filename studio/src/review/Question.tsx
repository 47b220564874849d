import { type FocusEvent, useEffect, useRef, useState } from "react";
import { Link } from "wouter";
import { ApiError, api, call, newKey, type Schemas, useAction } from "../api";
import { Badge, Notice } from "../ui";
import { stepAddress } from "../ui/address";
import { ago, dateTime, words } from "../ui/format";
import { stopTyping } from "../ui/keys";
import { AnswerForm, Approval, type Send } from "./answers";
import { Choice, choicesOf } from "./Choice";
import { forgetDraft } from "./drafts";
import { useReadiness } from "./readiness";
import { Source } from "./Source";
import { Assignment, Closed, Deadline } from "./standing";

export function Question(props: {
  question: Schemas["Question"];
  by: string | undefined;
  reload: () => Promise<unknown>;
  onAnswered: (said: string) => void;
  onNext: () => Promise<void>;
}) {
  const { question, by } = props;
  const { request_id, version } = question;
  const heading = useRef<HTMLHeadingElement>(null);
  const [focused, setFocused] = useState<string>();
  const [wasLate, setWasLate] = useState(false);
  const [firstVersion] = useState(version);
  /** Tells this page's answer, sent again, from the same answer by another unnamed reviewer. */
  const [key] = useState(newKey);
  // Approve makes way for Refuse once this person has approved.
  const readiness = useReadiness(`${version} ${question.approved_by.length}`);
  useEffect(() => {
    if (document.activeElement?.matches("header input, header select")) return;
    heading.current?.focus({ preventScroll: true });
    heading.current?.closest(".page")?.scrollIntoView();
  }, []);

  const answer = useAction<Parameters<Send>>(async (given, verb) => {
    const request = { params: { path: { request_id } }, body: { ...given, by, key, version } };
    try {
      const { standing } = await call(api.POST("/api/inbox/{request_id}/answer", request));
      const waits = standing === "open" ? ", and waiting for another person" : "";
      props.onAnswered(`${verb}${question.is_trial ? " as a trial" : ""}${waits}: ${question.ask}`);
    } catch (error) {
      if (!(error instanceof ApiError) || error.status !== 409) throw error;
      setWasLate(error.code === "already_closed");
      await props.reload();
      throw error;
    }
    forgetDraft(question.draft_key);
    // On a slow network the reader may have gone to another request, and must be left there.
    if (heading.current) await props.onNext();
    await props.reload();
  });
  const send: Send = (...args) =>
    readiness.take(() => {
      stopTyping();
      return answer.run(...args);
    });
  const { busy, error } = answer;
  const controls = { question, send, isReady: readiness.isReady && !busy, busy, error };
  const choices = choicesOf(question);
  const isOpen = question.standing === "open";
  const follow = ({ target }: FocusEvent) =>
    setFocused(target.closest<HTMLElement>("[data-path]")?.dataset.path);

  return (
    <article
      className="stack"
      aria-label="Request"
      onFocus={follow}
      onBlur={() => setFocused(undefined)}
      onKeyDown={({ key }) => key === "Escape" && heading.current?.focus({ preventScroll: true })}
    >
      <div className="stack tight">
        <div className="row small muted">
          <Badge>{words(question.workflow)}</Badge>
          <span title={dateTime(question.opened_at)}>Asked {ago(question.opened_at)}</span>
          {isOpen && <Deadline at={question.deadline} exact />}
          {question.run_id && (
            <Link href={stepAddress(question.run_id, question.step ?? "")}>Inspect the run</Link>
          )}
        </div>
        <h2 ref={heading} className="review-heading" dir="auto" tabIndex={-1}>
          {question.ask}
        </h2>
        {question.instruction && (
          <p className="review-text" dir="auto">
            {question.instruction}
          </p>
        )}
        {question.is_trial && (
          <Notice tone="warn">
            <strong>This is only a trial.</strong> Whatever you answer, nothing is paid, sent or
            changed.
          </Notice>
        )}
        {isOpen && (
          <>
            <p className="muted">{question.why}</p>
            {question.why_detail && (
              <p className="muted review-text review-sentence">{question.why_detail}.</p>
            )}
            <Assignment question={question} />
            {version !== firstVersion && (
              <Notice tone="warn">This request changed while it was open. Read it again.</Notice>
            )}
          </>
        )}
      </div>
      <div className="review-sides">
        <Source question={question} focused={focused} />
        {!isOpen ? (
          <Closed question={question} wasLate={wasLate} onNext={props.onNext} />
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
