import { Trash2 } from "lucide-react";
import type { Schema } from "../forms";
import { pathIn } from "../graph/paths";
import { asObject, own, valueAt } from "../json";
import { Button, Ticked } from "../ui";
import { type Bench, Fields, useBench } from "./fields/Fields";
import { casesOf, conditionsOn, referencesAt } from "./references";
import {
  type Address,
  type Edit,
  graphAddress,
  listed,
  nodeAt,
  outlineOf,
  type ScopedEdge,
} from "./workflow";

/** A list's last item takes the list with it. */
export function removingEdge({ data }: Pick<Bench, "data">, at: Address): Edit {
  const isLast =
    typeof at.at(-1) === "number" && listed(valueAt(data, at.slice(0, -1))).length === 1;
  return { do: "remove", at: isLast ? at.slice(0, -1) : at };
}

export function EdgeForm({ edge }: { edge: ScopedEdge }) {
  const bench = useBench();
  const { data, outline, catalogue, editor, select } = bench;
  const { at, scope } = edge;
  const [source, target] = [pathIn(scope, edge.source), pathIn(scope, edge.target)];
  const edges = own((catalogue.workflow_schema as Schema).properties, "edges") as Schema;
  const ids = outlineOf(outline, scope)?.nodes.map(({ id }) => id) ?? [];
  const seen = referencesAt(bench, scope, edge.source, true);
  const { op } = nodeAt(data, source);
  const given = asObject(valueAt(data, at));
  const hasCases = op === "SWITCH" || "case" in given || "default" in given;
  const cases = casesOf(bench, source).map((label) => ({
    text: String(label),
    about: "",
    schema: {},
  }));
  const list = [...graphAddress(scope), "edges"];

  function remove() {
    select({});
    editor.edit(removingEdge(bench, at));
  }

  async function spellOut() {
    const moved = [...list, listed(valueAt(data, list)).length];
    if (await editor.edit(removingEdge(bench, at), { do: "connect", source, target }))
      select({ edge: moved });
  }

  return (
    <>
      <header>
        <div className="grow">
          <h2>Edge</h2>
          <p className="muted small">
            <Ticked text={`\`${edge.target}\` waits for \`${edge.source}\`.`} />
          </p>
        </div>
        <Button kind="quiet" small icon={Trash2} label="Delete this edge" onClick={remove} />
      </header>
      {at[list.length - 1] === "edges" ? (
        <Fields
          at={at}
          schema={edges.anyOf?.[1] as Schema}
          keys={[...(hasCases ? ["case", "default"] : []), "when", "outcome", "from", "to"]}
          names={{ from: ids, to: ids }}
          references={([key]) => (key === "case" ? cases : [...conditionsOn(seen), ...seen])}
        />
      ) : (
        <div className="stack tight">
          <p className="muted">
            <Ticked text="This edge is written as `after`, which takes no condition." />
          </p>
          <Button onClick={spellOut}>Give it a condition</Button>
        </div>
      )}
    </>
  );
}
