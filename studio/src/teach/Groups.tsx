import { useState } from "react";
import { api, call, type Schemas } from "../api";
import { ActionDialog, Badge, Button, Card, Loaded, Segments } from "../ui";
import { counted } from "../ui/format";
import { type Wording, WordingFields } from "./Labels";
import { addLabel, pathOf, type Teaching, useSlow } from "./teaching";

const SIZES = [
  { value: 6, label: "Broad" },
  { value: 14, label: "Medium" },
  { value: 40, label: "Fine" },
];

export function Groups({ teaching }: { teaching: Teaching }) {
  const [count, setCount] = useState(14);
  const [wording, setWording] = useState<Wording>();
  const params = { ...pathOf(teaching), query: { count } };
  const query = useSlow(["groups", params, teaching.labels], () =>
    call(api.GET("/api/teach/{name}/groups", { params })),
  );
  return (
    <Card
      title="What is in the file"
      subtitle="Groups of similar rows. One with no clear label may need a new label, or only a few answers."
      actions={<Segments label="Groups" value={count} options={SIZES} onChange={setCount} />}
    >
      <Loaded query={query}>
        {({ items }) => (
          <ul className="teach-list" aria-busy={query.isLoading}>
            {items.map((group) => (
              <Group
                key={group.typical[0]}
                group={group}
                onName={() =>
                  setWording({ name: group.words.slice(0, 2).join(" "), description: "" })
                }
              />
            ))}
          </ul>
        )}
      </Loaded>
      {wording && (
        <ActionDialog
          title="A label for this group"
          verb="Add the label"
          disabled={!wording.name.trim()}
          act={() => addLabel(teaching, wording.name, wording.description)}
          onClose={() => setWording(undefined)}
        >
          <WordingFields wording={wording} onChange={setWording} />
        </ActionDialog>
      )}
    </Card>
  );
}

function Group({ group, onName }: { group: Schemas["RowGroup"]; onName: () => void }) {
  return (
    <li className="stack tight teach-text">
      <div className="row">
        <div className="row grow">
          <strong>{group.words.join(", ")}</strong>
          <span className="muted small">{counted(group.rows, "row")}</span>
          <Badge tone={group.label ? "good" : "warn"}>
            {group.label ? `Like “${group.label}”` : "No clear label"}
          </Badge>
        </div>
        <Button small onClick={onName}>
          Name it
        </Button>
      </div>
      {group.typical.map((text) => (
        <p key={text} className="muted teach-excerpt" dir="auto">
          {text}
        </p>
      ))}
    </li>
  );
}
