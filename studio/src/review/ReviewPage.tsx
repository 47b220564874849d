import "./review.css";
import { ChevronLeft, ChevronRight, Inbox } from "lucide-react";
import { type KeyboardEvent, useEffect, useRef, useState } from "react";
import { Link, Redirect } from "wouter";
import { type Schemas, useAction, useApi } from "../api";
import { reviewer, useSession } from "../frame/session";
import { Badge, Button, Empty, ErrorNotice, Loaded, Notice, Page } from "../ui";
import { ago, count, counted, words } from "../ui/format";
import { stopTyping, useShortcuts } from "../ui/keys";
import { reveal } from "../ui/reveal";
import { LearnButton } from "./Learn";
import { Question } from "./Question";
import { POLL_MS, type Queue, useQueue } from "./queue";
import { Deadline } from "./standing";

export default function ReviewPage() {
  const queue = useQueue();
  const counts = useApi("/api/inbox/count", undefined, { refreshInterval: POLL_MS }).data;
  const name = reviewer.useValue() ?? "";
  const [lastAnswer, setLastAnswer] = useState("");
  const move = useAction((step: () => Promise<void>) => step());
  useShortcuts({ j: () => move.run(queue.forward), k: () => move.run(queue.back) });

  const { requestId, workflow, batch } = queue;
  const { role, person } = useSession();
  const isAdmin = role === "admin";
  const unsure = useApi(
    "/api/batches/{batch_id}/unsure",
    batch ? { path: { batch_id: batch } } : null,
  );
  const { mutate: recount } = unsure;
  useEffect(() => void (requestId && recount()), [requestId, recount]);
  const [lastWorkflow, setLastWorkflow] = useState<string>();
  const inInbox = workflow ? (counts?.workflows[workflow] ?? 0) : counts?.count;
  const waiting = batch ? unsure.data?.rows : inInbox;
  const toBatch = (
    <Link className="button" href={`/batches/${batch}`}>
      Back to the batch
    </Link>
  );
  const workflows = { ...(workflow && { [workflow]: 0 }), ...counts?.workflows };
  const actions = (
    <>
      {batch ? toBatch : isAdmin && <LearnButton name={workflow ?? lastWorkflow} />}
      {!batch && (workflow || Object.keys(workflows).length > 1) && (
        <Filter queue={queue} workflows={workflows} />
      )}
      {!person && (
        <input
          aria-label="Your name"
          placeholder="Your name"
          maxLength={200}
          autoComplete="off"
          enterKeyHint="done"
          value={name}
          onChange={(event) => reviewer.set(event.target.value)}
          onKeyDown={leaveOnEnter}
        />
      )}
    </>
  );
  return (
    <Page
      title={batch ? "Unsure rows" : "Review"}
      subtitle={
        <p className="review-summary">
          {waiting !== undefined && `${counted(waiting, batch ? "row" : "request")} waiting`}
          <span role="status">
            {lastAnswer && (
              <>
                {" "}
                · <strong>{lastAnswer}</strong>
              </>
            )}
          </span>
        </p>
      }
      actions={actions}
    >
      <ErrorNotice error={move.error} />
      {requestId ? (
        <div className="review">
          <Opened
            key={requestId}
            requestId={requestId}
            by={name.trim() || undefined}
            onAnswered={(said) => {
              setLastAnswer(said);
              const answered = queue.list.data?.items.find((each) => each.request_id === requestId);
              if (answered) setLastWorkflow(answered.workflow);
            }}
            onNext={() => move.run(queue.forward)}
          />
          <List queue={queue} />
        </div>
      ) : (
        <Loaded query={queue.list}>
          {({ items: [first] }) =>
            first ? (
              // A remembered page may begin with a request that has since been answered.
              !queue.list.isValidating && <Redirect to={queue.address(first.request_id)} replace />
            ) : batch ? (
              <Empty icon={Inbox} title="No row is waiting for an answer">
                On the batch's page, you can have the workflow learn from your answers.
              </Empty>
            ) : (
              <Empty icon={Inbox} title="Nothing is waiting for you">
                When a workflow needs an approval or a correction, it appears here.
              </Empty>
            )
          }
        </Loaded>
      )}
    </Page>
  );
}

/** Gives the keys back to the request. */
function leaveOnEnter({ key, currentTarget }: KeyboardEvent<HTMLElement>) {
  if (key !== "Enter" && key !== "Escape") return;
  currentTarget.blur();
  stopTyping();
}

/** It gives up the focus once a choice is made, unless the keys are stepping through its options. */
function Filter({ queue, workflows }: { queue: Queue; workflows: Record<string, number> }) {
  const isStepping = useRef(false);
  return (
    <select
      aria-label="Kind of work"
      value={queue.workflow ?? ""}
      onKeyDown={(event) => {
        isStepping.current = event.key !== " " && !event.altKey;
        leaveOnEnter(event);
      }}
      onKeyUp={() => {
        isStepping.current = false;
      }}
      onChange={({ target }) => {
        if (!isStepping.current) target.blur();
        queue.narrowTo(target.value);
      }}
    >
      <option value="">Everything</option>
      {Object.entries(workflows).map(([each, open]) => (
        <option key={each} value={each}>
          {words(each)} ({count(open)})
        </option>
      ))}
    </select>
  );
}

function Opened(props: {
  requestId: string;
  by: string | undefined;
  onAnswered: (said: string) => void;
  onNext: () => Promise<void>;
}) {
  const { person } = useSession();
  const query = useApi(
    "/api/inbox/{request_id}",
    { path: { request_id: props.requestId } },
    { refreshInterval: POLL_MS, dedupingInterval: 0 },
  );
  if (query.error?.code === "unknown_request") {
    const next = <Button onClick={props.onNext}>Next request</Button>;
    return (
      <Notice action={next}>
        This request is no longer here, or is for someone else.{" "}
        {person
          ? `You are signed in as ${person}.`
          : "If it was sent to you by name, sign out, and sign in with your own token."}
      </Notice>
    );
  }
  return (
    <Loaded query={query}>
      {(question) => <Question {...props} question={question} reload={query.mutate} />}
    </Loaded>
  );
}

function List({ queue }: { queue: Queue }) {
  const { earlierPage, laterPage } = queue;
  return (
    <nav className="card flush review-list" aria-label="Requests">
      <Loaded query={queue.list}>
        {({ items }) => (
          <ol className="scroll">
            {items.map((each) => (
              <Row
                key={each.request_id}
                question={each}
                href={queue.address(each.request_id)}
                isCurrent={each.request_id === queue.requestId}
              />
            ))}
            {!items.length && <li className="empty">No more requests</li>}
          </ol>
        )}
      </Loaded>
      <footer className="row small muted">
        <span className="grow key-hints">
          <kbd>J</kbd> next <kbd>K</kbd> previous
        </span>
        {(earlierPage || laterPage) && (
          <>
            <Button
              small
              icon={ChevronLeft}
              label="Older requests"
              disabled={!earlierPage}
              onClick={earlierPage}
            />
            <Button
              small
              icon={ChevronRight}
              label="Newer requests"
              disabled={!laterPage}
              onClick={laterPage}
            />
          </>
        )}
      </footer>
    </nav>
  );
}

function Row(props: { question: Schemas["QuestionSummary"]; href: string; isCurrent: boolean }) {
  const { question, isCurrent } = props;
  return (
    <li ref={isCurrent ? reveal : undefined}>
      <Link href={props.href} aria-current={isCurrent} tabIndex={isCurrent ? 0 : -1}>
        <span className="review-ask">{question.ask}</span>
        {question.about && <span className="review-about small truncate">{question.about}</span>}
        <span className="small muted">
          {words(question.workflow)} · {ago(question.opened_at)}
        </span>
        {question.approved_by.length > 0 && (
          <span className="small muted">Approved by {question.approved_by.join(" and ")}</span>
        )}
        {question.is_trial && <Badge tone="warn">Trial</Badge>}
        <Deadline at={question.deadline} />
      </Link>
    </li>
  );
}
