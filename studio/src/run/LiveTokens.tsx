import "./tokens.css";
import { useEffect, useLayoutEffect, useRef, useState } from "react";
import { useEventStream } from "../api";
import { Badge, Card, type Tone } from "../ui";

type Token = {
  kind: "text" | "committed" | "discarded";
  step: string;
  attempt: number;
  text: string;
};
type Reply = Token & { id: string };

const MOST_REPLIES = 30;
const LONGEST_TEXT = 20_000;

const VERDICTS: Record<Token["kind"], [string, Tone]> = {
  text: ["Provisional", "accent"],
  committed: ["Committed", "good"],
  discarded: ["Discarded", "neutral"],
};

type Props = { runId: string; isLive?: boolean };

/** What models write while a run goes on. After a wait, `isLive` makes it listen again. */
export function LiveTokens(props: Props) {
  return <Replies key={props.runId} {...props} />;
}

function Replies({ runId, isLive = true }: Props) {
  const [replies, setReplies] = useState<Reply[]>([]);
  const [hasEnded, setEnded] = useState(false);
  useEffect(() => void (isLive && setEnded(false)), [isLive]);
  // The last verdicts may come after the run is known to have stopped, so only `end` stops this.
  const url = hasEnded ? null : `/api/runs/${encodeURIComponent(runId)}/events?only=tokens`;
  useEventStream(url, ({ event, data }) => {
    if (event === "end") setEnded(true);
    if (event === "token") setReplies((all) => withToken(all, data as Token));
    // A new connection begins with all the text so far, and after the end no verdict will come.
    else setReplies((all) => all.filter(({ kind }) => kind !== "text"));
  });

  const box = useRef<HTMLDivElement>(null);
  const isFollowing = useRef(true);
  useLayoutEffect(() => {
    if (isFollowing.current) box.current?.scrollTo({ top: box.current.scrollHeight });
  });

  if (replies.length === 0) return null;
  return (
    <Card title="Model output" subtitle="Raw text. It is provisional until it passes validation.">
      <div
        ref={box}
        className="replies stack"
        onScroll={({ currentTarget: { scrollHeight, scrollTop, clientHeight } }) => {
          isFollowing.current = scrollHeight - scrollTop - clientHeight < 24;
        }}
      >
        {replies.map(({ id, step, kind, text }) => (
          <article key={id} className="stack tight" data-kind={kind}>
            <div className="row">
              <code>{step}</code>
              <Badge tone={VERDICTS[kind][1]}>{VERDICTS[kind][0]}</Badge>
            </div>
            <pre dir="auto">{text}</pre>
          </article>
        ))}
      </div>
    </Card>
  );
}

function withToken(replies: Reply[], token: Token): Reply[] {
  const id = `${token.attempt} ${token.step}`;
  const index = replies.findIndex((reply) => reply.id === id);
  const known = replies[index];
  if (!known)
    return token.kind === "text" ? [...replies, { ...token, id }].slice(-MOST_REPLIES) : replies;
  const before = token.kind === "text" && known.kind !== "text" ? "" : known.text;
  const text = (token.kind === "text" ? before + token.text : before).slice(-LONGEST_TEXT);
  return replies.with(index, { ...known, kind: token.kind, text });
}
