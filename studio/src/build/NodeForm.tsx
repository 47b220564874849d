import { ArrowDownToLine, ArrowUpFromLine, Trash2 } from "lucide-react";
import { useApi, useWorkflows } from "../api";
import type { Schema } from "../forms";
import { labelOf } from "../graph/layout";
import { lookOf } from "../graph/ops";
import { idOf, pathIn, scopeOf } from "../graph/paths";
import { own } from "../json";
import { Button, Field, Notice, Ticked } from "../ui";
import { Fields, MoreFields, useBench } from "./fields/Fields";
import { NameInput } from "./fields/NameInput";
import { conditionsOn, referencesAt, resultOf, withFields } from "./references";
import { connecting } from "./starters";
import { ancestors, graphAddress, nodeAddress, nodeAt, outlineOf } from "./workflow";

/** After those that are required, these are shown at once, in this order. */
const USUAL =
  "input instruction ask assignee corrects agent args as start quote max_words max_items strategy out".split(
    " ",
  );
const ID = {
  pattern: /^[\p{L}_][\p{L}\p{N}_-]*$/u,
  wording: "Begin with a letter, and use only letters, digits, _ and -.",
};
/** These are edited on the graph. */
const DRAWN = ["op", "body", "after"];

export function NodeForm({
  path,
  onRename,
}: {
  path: string;
  onRename: (id: string) => Promise<boolean>;
}) {
  const bench = useBench();
  const { data, outline, catalogue, editor } = bench;
  const files = useWorkflows().data ?? [];
  const [scope, id, at, node] = [scopeOf(path), idOf(path), nodeAddress(path), nodeAt(data, path)];
  const op = String(node.op ?? "");
  const { icon: Icon, family, title, about } = lookOf(op);
  const schema = own(catalogue.workflow_schema.$defs as Record<string, Schema>, op);
  const graph = outlineOf(outline, scope);

  const keys = Object.keys(schema?.properties ?? {}).filter((key) => !DRAWN.includes(key));
  const isJoin = (graph?.edges.filter(({ target }) => target === id).length ?? 0) > 1;
  const usual = [
    ...(op.startsWith("LLM_") ? ["input"] : []),
    ...(schema?.required ?? []),
    ...(op === "WAIT" ? ["for", "until", "event", "key", "timeout"] : []),
    ...USUAL,
    isJoin && "join",
  ];
  const first = [...new Set(usual)].filter((key): key is string => keys.includes(key as string));
  const seen = referencesAt(bench, scope, id);
  const form = schema && {
    at,
    schema,
    node: path,
    references([key]: readonly (string | number)[]) {
      if (key !== "checks" && (key !== "until" || op === "WAIT")) return seen;
      const result = withFields(bench, "$out", "the result", resultOf(bench, path));
      return [...result, ...conditionsOn(result), ...seen];
    },
    names: {
      tool: catalogue.tools.map(({ name }) => name),
      agent: catalogue.agents.map(({ name }) => name),
      agents: catalogue.agents.map(({ name }) => name),
      needs: catalogue.agents.flatMap(({ capabilities }) => capabilities),
      among: catalogue.assignees,
      corrects: [...ancestors(graph, id)],
      workflow: files
        .filter((file) => file.path !== editor.path)
        .map((file) => relative(editor.path, file.path)),
    },
  };
  const offered =
    op === "TOOL_CALL" ? catalogue.tools.find(({ name }) => name === node.tool) : undefined;
  const body = own(schema?.properties, "body") as Schema | undefined;

  return (
    <>
      <header>
        <span className="op-icon" data-family={family}>
          <Icon />
        </span>
        <div className="grow">
          <h2>{title}</h2>
          <p className="muted small">{offered?.description || about}</p>
        </div>
        <Button
          kind="quiet"
          small
          icon={Trash2}
          label="Delete this block"
          onClick={() => editor.edit({ do: "remove_node", node: path })}
        />
      </header>
      <Field label="Id">
        {(control) => (
          <NameInput
            {...control}
            name={id}
            taken={graph?.nodes.map((each) => each.id)}
            onRename={onRename}
            rule={ID}
          />
        )}
      </Field>
      {(op === "TOOL_CALL" || op === "AGENT") && <MissingTools />}
      {form ? (
        <Fields {...form} keys={first} />
      ) : (
        <Notice tone="warn">Give this block an op in the text view.</Notice>
      )}
      {body && (
        <section className="stack" aria-label="Body">
          <h3>Body</h3>
          <Fields
            at={graphAddress(path)}
            schema={body}
            keys={["output", "concurrency"]}
            references={() => referencesAt(bench, path, "")}
          />
        </section>
      )}
      <Connections path={path} />
      {form && <MoreFields {...form} keys={keys.filter((key) => !first.includes(key))} />}
    </>
  );
}

/** Asks for the catalogue again as it appears, since lattice.toml may have changed. */
function MissingTools() {
  return useApi("/api/workflows/catalogue").data?.problems.map((problem) => (
    <Notice key={problem} tone="warn">
      <Ticked text={problem.charAt(0).toUpperCase() + problem.slice(1)} />
    </Notice>
  ));
}

/** The keyboard's way to all that the graph's edges offer. */
function Connections({ path }: { path: string }) {
  const bench = useBench();
  const { outline, editor, select } = bench;
  const [scope, id] = [scopeOf(path), idOf(path)];
  const graph = outlineOf(outline, scope);
  const earlier = ancestors(graph, id);
  const targets = graph?.nodes.filter((node) => node.id !== id && !earlier.has(node.id)) ?? [];
  const edges = graph?.edges.filter(({ source, target }) => source === id || target === id) ?? [];
  return (
    <section className="stack tight connections" aria-label="Edges">
      <h3>Edges</h3>
      {edges.map((edge) => (
        <Button
          key={String(edge.at)}
          small
          icon={edge.target === id ? ArrowDownToLine : ArrowUpFromLine}
          onClick={() => select({ edge: edge.at ?? [] })}
        >
          {edge.target === id ? `From ${edge.source}` : `To ${edge.target}`}
          <span className="muted truncate">{labelOf(edge)}</span>
        </Button>
      ))}
      <form
        className="entry"
        onSubmit={(event) => {
          event.preventDefault();
          const target = new FormData(event.currentTarget).get("target");
          event.currentTarget.reset();
          if (target) editor.edit(connecting(bench, path, pathIn(scope, String(target))));
        }}
      >
        <select name="target" aria-label="Connect to" required disabled={targets.length === 0}>
          <option value="">Connect to…</option>
          {targets.map((node) => (
            <option key={node.id}>{node.id}</option>
          ))}
        </select>
        <Button type="submit" disabled={targets.length === 0}>
          Connect
        </Button>
      </form>
    </section>
  );
}

/** A CALL's path is relative to the file that holds it. */
function relative(from: string, to: string) {
  const [folders, parts] = [from.split("/").slice(0, -1), to.split("/")];
  const differs = folders.findIndex((folder, index) => folder !== parts[index]);
  const shared = differs < 0 ? folders.length : differs;
  return [...folders.slice(shared).map(() => ".."), ...parts.slice(shared)].join("/");
}
