import "../run/run.css";
import "./teach.css";
import { useState } from "react";
import { Link, useParams } from "wouter";
import { useApi } from "../api";
import { Card, ErrorNotice, Loaded, Page, Segments } from "../ui";
import { useAddress } from "../ui/address";
import { count, counted, percent } from "../ui/format";
import { Answering } from "./Answering";
import { Groups } from "./Groups";
import { Labels } from "./Labels";
import { NewExport } from "./NewExport";
import { Progress } from "./Progress";
import { Results } from "./Results";
import { pathOf, type Teaching } from "./teaching";

const STEPS = [
  { value: "labels", label: "1. Labels" },
  { value: "answer", label: "2. Answer" },
  { value: "results", label: "3. Results" },
];

export default function TeachPage() {
  const { name } = useParams();
  return name ? <Opened key={name} name={name} /> : <Start />;
}

function Start() {
  const earlier = useApi("/api/teach").data?.items ?? [];
  return (
    <Page
      title="Teach"
      subtitle="Sort the rows of an export by your own labels. You answer a few, and Lattice does the rest."
    >
      <Card title="Begin with a file">
        <NewExport />
      </Card>
      {earlier.length > 0 && (
        <Card title="Carry on">
          {earlier.map(({ name, file, rows }) => (
            <p key={name} className="teach-text">
              <Link href={`/teach/${encodeURIComponent(name)}`}>{name}</Link>{" "}
              <span className="muted">
                {file}, {counted(rows, "row")}
              </span>
            </p>
          ))}
        </Card>
      )}
    </Page>
  );
}

function Opened({ name }: { name: string }) {
  const query = useApi("/api/teach/{name}", pathOf({ name }), {
    refreshInterval: (latest) => (latest?.embedded === 1 ? 4000 : 500),
  });
  return (
    <Page title={`Teach ${name}`} subtitle={query.data && described(query.data)}>
      {query.data && !query.error?.isTransient && <ErrorNotice error={query.error} />}
      <Loaded query={query}>{(teaching) => <Steps teaching={teaching} />}</Loaded>
    </Page>
  );
}

function described({ file, rows, column, repeated, empty }: Teaching) {
  const left = [repeated && `${count(repeated)} repeated`, empty && `${count(empty)} empty`];
  const note =
    repeated + empty > 0 ? ` Not asked about: ${left.filter(Boolean).join(" and ")}.` : "";
  return `${file}: ${counted(rows, "row")}, by the column “${column}”.${note}`;
}

function Steps({ teaching }: { teaching: Teaching }) {
  const [given, change] = useAddress();
  // Chosen once, so that somebody else's first answer does not turn this page.
  const [first] = useState(teaching.examples > 0 ? "answer" : "labels");
  const hasLabels = teaching.labels.length > 1;
  const step = hasLabels ? (given("step") ?? first) : "labels";
  const isEmbedded = teaching.embedded === 1;
  return (
    <>
      <Segments
        label="Step"
        value={step}
        options={hasLabels ? STEPS : STEPS.slice(0, 1)}
        onChange={(next) => change({ step: next, only: undefined })}
      />
      {!isEmbedded && (
        <label className="stack tight">
          Reading the rows: {percent(teaching.embedded)}. You can name labels meanwhile.
          <progress className="teach-wide" value={teaching.embedded} />
        </label>
      )}
      {step === "labels" ? (
        <div className="teach-sides">
          <Labels teaching={teaching} onDone={() => change({ step: "answer" })} />
          {isEmbedded && <Groups teaching={teaching} />}
        </div>
      ) : (
        isEmbedded && (
          <div className="teach-sides">
            {step === "results" ? (
              <Results
                teaching={teaching}
                onSample={() => change({ step: "answer", only: "sample" })}
              />
            ) : (
              <Answering
                key={given("only")}
                teaching={teaching}
                onlySample={given("only") === "sample"}
                onResults={() => change({ step: "results", only: undefined })}
              />
            )}
            <Progress teaching={teaching} />
          </div>
        )
      )}
    </>
  );
}
