import "./run.css";
import { Blocks } from "lucide-react";
import { useState } from "react";
import { Link, useSearchParams } from "wouter";
import { type Schemas, useApi, useWorkflows } from "../api";
import { Graph } from "../graph";
import { LiveGraph } from "../inspect/LiveGraph";
import { useWatchedRun } from "../inspect/watched";
import { Card, Empty, ErrorNotice, Loaded, Loading, Page, Segments } from "../ui";
import { keptStore } from "../ui/store";
import { FileForm } from "./FileForm";
import { InputForm } from "./InputForm";
import { useKept } from "./kept";
import { LiveTokens } from "./LiveTokens";
import { RecentBatches } from "./RecentBatches";
import { Result } from "./Result";

const lastChosen = keptStore("lattice.workflow");

const SOURCES = [
  { value: "form", label: "One input" },
  { value: "file", label: "A file of inputs" },
];

export default function StartPage() {
  const [search, setSearch] = useSearchParams();
  const [remembered] = useState(lastChosen.get);
  const query = useWorkflows();
  const workflows = query.data ?? [];
  const usual = workflows.find(({ path }) => path === remembered) ?? workflows[0];
  const path = search.get("file") ?? usual?.path;
  const chosen = workflows.find((workflow) => workflow.path === path);

  function choose(file: string) {
    lastChosen.set(file);
    setSearch({ file });
  }
  const menu = path !== undefined && query.data && (
    <>
      <select aria-label="Workflow" value={path} onChange={(event) => choose(event.target.value)}>
        {!chosen && <option>{path}</option>}
        {workflows.map((workflow) => (
          <option key={workflow.path} value={workflow.path}>
            {workflow.name} ({workflow.path})
          </option>
        ))}
      </select>
      <Link className="button" href={`/build?${new URLSearchParams({ file: path })}`}>
        <Blocks /> Edit
      </Link>
    </>
  );
  return (
    <Page title="Run" subtitle={chosen?.description} actions={menu}>
      <Loaded query={query}>
        {() =>
          path === undefined ? (
            <NoWorkflows />
          ) : (
            <Bench
              key={path}
              path={path}
              runId={search.get("run")}
              onStart={(run) => setSearch({ file: path, run }, { replace: true })}
            />
          )
        }
      </Loaded>
    </Page>
  );
}

function NoWorkflows() {
  const build = (
    <Link className="button primary" href="/build">
      Build one
    </Link>
  );
  return (
    <Card>
      <Empty icon={Blocks} title="This project has no workflow yet" action={build} />
    </Card>
  );
}

type BenchProps = { path: string; runId: string | null; onStart: (runId: string) => void };

function Bench(props: BenchProps) {
  const { data, error, mutate } = useApi("/api/workflows/outline", { query: { path: props.path } });
  // The form stays while the file is broken or the server is away, so that nothing typed is lost.
  return (
    <>
      {(!data || error?.status !== 0) && <ErrorNotice error={error} retry={() => mutate()} />}
      {data ? <Sides {...props} program={data} /> : !error && <Loading />}
    </>
  );
}

function Sides({
  path,
  runId,
  onStart,
  program,
}: BenchProps & { program: Schemas["ProgramOutline"] }) {
  const [source, setSource] = useKept(`source ${path}`, () => "form");
  const shown = source === "form" ? runId : null;
  const { run, progress, error } = useWatchedRun(shown);
  return (
    <div className="run-sides">
      <div className="stack">
        <Card>
          <Segments label="Input" value={source} options={SOURCES} onChange={setSource} />
          <div hidden={source !== "form"}>
            <InputForm path={path} schema={program.input} onStart={onStart} />
          </div>
          <div hidden={source !== "file"}>
            <FileForm path={path} schema={program.input} />
          </div>
        </Card>
        <ErrorNotice error={!run && error} />
        {run && progress ? (
          <Result run={run} progress={progress} />
        ) : (
          shown && !error && <Loading />
        )}
      </div>
      <div className="stack run-aside">
        <Card flush className="run-graph">
          {shown && progress ? (
            <LiveGraph runId={shown} progress={progress} />
          ) : (
            <Graph outline={program.outline} />
          )}
        </Card>
        {shown && <LiveTokens runId={shown} isLive={progress?.status === "running"} />}
        {source === "file" && <RecentBatches workflow={program.name} />}
      </div>
    </div>
  );
}
