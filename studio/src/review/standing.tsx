/** What a request says of itself: whom it waits for, how it closed, why an answer was refused. */

import { ApiError, type Schemas } from "../api";
import { useSession } from "../frame/session";
import { Badge, Button, Card, Notice } from "../ui";
import { ago, dateTime } from "../ui/format";
import { Facts } from "./Evidence";

type Question = Schemas["Question"];

const SOON_SECONDS = 3600;
/** An answer with a shared token and no name is recorded under the token's role. */
const UNNAMED = [null, "admin", "reviewer"];

const LIST = new Intl.ListFormat("en-GB");
const besidesVerdict = (facts: Schemas["Fact"][]) => facts.filter((fact) => !isVerdict(fact));
const isVerdict = ({ field }: Schemas["Fact"]) => field === "approved";

export function useHasApproved({ approved_by }: Question) {
  const { person } = useSession();
  return person !== null && approved_by.includes(person);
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

/** Says whom an open question waits for, where that is not simply its reader. */
export function Assignment({ question }: { question: Question }) {
  const { assignee, approvals, approved_by, may_answer } = question;
  const { person } = useSession();
  const hasApproved = useHasApproved(question);
  if (may_answer && approvals === 1) return null;
  const others = approved_by.filter((name) => name !== person);
  return (
    <Notice>
      {!may_answer && `Only ${assignee} can answer this, signed in with a token of their own. `}
      {approvals > 1 && `It needs the approval of ${approvals} different people. `}
      {others.length > 0 && `Approved by ${LIST.format(others)}. `}
      {hasApproved && "You have approved it, and it waits for someone else. You can still refuse."}
      <Facts facts={besidesVerdict(question.approved_facts)} />
    </Notice>
  );
}

function howAnswered(question: Question, person: string | null) {
  const { answered_by, approved_by, answer_facts, kind } = question;
  const named = (name: string | null) =>
    UNNAMED.includes(name) ? "someone who gave no name" : name === person ? "you" : String(name);
  const when = `on ${dateTime(question.answered_at ?? 0)}`;
  if (kind !== "approval") return `Answered by ${named(answered_by)} ${when}.`;
  if (answer_facts.find(isVerdict)?.text !== "yes") {
    return `Refused by ${named(answered_by)} ${when}.`;
  }
  return `Approved by ${LIST.format([...approved_by, answered_by].map(named))} ${when}.`;
}

/** It stays on show until the reader moves on, so that no key meant for it lands on another. */
export function Closed(props: { question: Question; wasLate: boolean; onNext: () => void }) {
  const { question, wasLate } = props;
  const { person } = useSession();
  const facts = question.answer_facts;
  const said = {
    answered: howAnswered(question, person),
    timed_out: `The time to answer ran out on ${dateTime(question.deadline ?? 0)}.`,
    withdrawn: "This request is no longer needed.",
    open: "",
  }[question.standing];
  return (
    <Card title="Closed" className="review-closed">
      <Notice tone={wasLate ? "warn" : "neutral"}>
        {said}{" "}
        {wasLate ? <strong>Your answer was not used.</strong> : "There is nothing for you to do."}
      </Notice>
      <Facts facts={question.kind === "approval" ? besidesVerdict(facts) : facts} />
      <div className="row">
        <Button onClick={props.onNext}>
          Next request <kbd aria-hidden>J</kbd>
        </Button>
      </div>
    </Card>
  );
}

/** Says why an answer was not taken, with no command, address or code. */
export function NotTaken({ error }: { error: unknown }) {
  if (!error) return null;
  const isRefusal = error instanceof ApiError && !error.isTransient;
  return (
    <Notice tone="bad">
      {isRefusal
        ? `Not sent: ${error.message}.`
        : "Your answer may not have arrived. Check your connection, and send it again. It cannot count twice."}
    </Notice>
  );
}
