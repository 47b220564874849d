import { CircleAlert, CircleCheck, Info, TriangleAlert } from "lucide-react";
import { Badge, Button, ErrorNotice, Ticked } from "../ui";
import { counted, dollars } from "../ui/format";
import type { Check } from "./useCheck";
import type { Finding } from "./workflow";

type Props = {
  check: Check;
  shown?: Finding;
  onShow: (finding: Finding) => void;
  onShowLine: (finding: Finding) => void;
};

export function Problems(props: Props) {
  const { verdict, error, isCurrent } = props.check;
  const { findings = [], worst_case: worst } = verdict ?? {};
  const of = (severity: string) => findings.filter((each) => each.severity === severity);
  const [errors, warnings, notes] = [of("error"), of("warning"), of("info")];
  return (
    <section className="problems" aria-label="Check" aria-busy={!isCurrent}>
      <div className="row verdict" role="status">
        {errors.length > 0 && <Badge tone="bad">{counted(errors.length, "error")}</Badge>}
        {verdict && errors.length === 0 && <Badge tone="good">Safe to run</Badge>}
        {warnings.length > 0 && <Badge tone="warn">{counted(warnings.length, "warning")}</Badge>}
        <span className="grow muted small">{!isCurrent && "Checking…"}</span>
        {worst && (
          <span className="small" title="The most that one run can spend">
            <span className="muted">Worst case </span>
            {worst.usd === null ? "price unknown" : dollars(worst.usd)} ·{" "}
            {counted(worst.tokens, "token")}
          </span>
        )}
      </div>
      <div className="scroll">
        <ErrorNotice error={error} />
        <ul>
          {[...errors, ...warnings].map((finding, index) => (
            <Row key={index} finding={finding} {...props} />
          ))}
        </ul>
        {notes.length > 0 && (
          <details>
            <summary className="muted small">What was proved and assumed</summary>
            <ul>
              {notes.map(({ message, verdict }, index) => (
                <li key={index} className="note small">
                  {verdict === "proved" ? <CircleCheck className="good" /> : <Info />}
                  <span>
                    <Ticked text={message} />
                  </span>
                </li>
              ))}
            </ul>
          </details>
        )}
      </div>
    </section>
  );
}

function Row({ finding, shown, onShow, onShowLine }: Props & { finding: Finding }) {
  const { severity, message, fix, story, file, line } = finding;
  const isShown = finding === shown;
  const Icon = severity === "error" ? CircleAlert : TriangleAlert;
  return (
    <li className="finding" data-severity={severity} data-shown={isShown || undefined}>
      <div className="entry">
        <button
          type="button"
          className="note"
          aria-pressed={isShown}
          onClick={() => onShow(finding)}
        >
          <Icon aria-label={severity} />
          <span>
            <Ticked text={message} />
            {fix && (
              <span className="muted small fix">
                <Ticked text={fix} />
              </span>
            )}
            {story.length > 0 && !isShown && <span className="small fix how">Show how</span>}
          </span>
        </button>
        {file ? (
          <span className="muted small">{`${file}:${line}`}</span>
        ) : (
          line && (
            <Button kind="quiet" small onClick={() => onShowLine(finding)}>
              Line {line}
            </Button>
          )
        )}
      </div>
      {isShown && story.length > 0 && (
        <ol className="story small" aria-label="How it happens">
          {story.map((step, index) => (
            <li key={index}>
              <Ticked text={step} />
            </li>
          ))}
        </ol>
      )}
    </li>
  );
}
