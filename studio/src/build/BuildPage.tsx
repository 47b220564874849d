import "./build.css";
import "./fields/fields.css";
import { Blocks, Plus } from "lucide-react";
import { useEffect, useState } from "react";
import { Link, useSearchParams } from "wouter";
import { useApi, useWorkflows } from "../api";
import { editsOf, useSession } from "../frame/session";
import { Badge, Button, Empty, Loaded, Page } from "../ui";
import type { Editor } from "./editor";
import { editorOf, hasUnsavedWork, openEditor } from "./editors";
import { addressOf, NewFile } from "./NewFile";
import { newFile } from "./starters";
import { Workbench } from "./Workbench";

export default function BuildPage() {
  const path = useSearchParams()[0].get("file");
  return path ? <OpenFile key={path} path={path} /> : <FileList />;
}

function OpenFile({ path }: { path: string }) {
  const owner = editsOf(useSession());
  const [kept, setKept] = useState<Editor | null>();
  useEffect(
    () => void openEditor(owner, path).then((found) => setKept(found ?? null)),
    [owner, path],
  );
  const file = useApi("/api/workflows/file", kept === null ? { query: { path } } : null);
  const opened = kept ?? (file.data && editorOf(owner, file.data));
  if (opened) return <Workbench editor={opened} />;
  return (
    <Page title={path} subtitle={<Link href="/build">All workflows</Link>}>
      <Loaded query={file}>{() => null}</Loaded>
    </Page>
  );
}

function FileList() {
  const query = useWorkflows();
  const owner = editsOf(useSession());
  const [isNaming, setIsNaming] = useState(false);
  const create = (
    <Button kind="primary" icon={Plus} onClick={() => setIsNaming(true)}>
      New workflow
    </Button>
  );
  return (
    <Page
      title="Build"
      subtitle="The workflow files in this project."
      actions={Boolean(query.data?.length) && create}
    >
      <Loaded query={query}>
        {(files) =>
          files.length === 0 ? (
            <Empty icon={Blocks} title="No workflows yet" action={create}>
              Put one together from blocks. It is saved as a YAML file in the project's folder.
            </Empty>
          ) : (
            <ul className="files">
              {files.map(({ path, name, description }) => (
                <li key={path}>
                  <Link className="card" href={addressOf(path)}>
                    <span className="row">
                      <h2 className="grow truncate">{name}</h2>
                      {hasUnsavedWork(owner, path) && <Badge tone="warn">Unsaved</Badge>}
                    </span>
                    {description && <p className="muted">{description}</p>}
                    <code className="muted truncate">{path}</code>
                  </Link>
                </li>
              ))}
            </ul>
          )
        }
      </Loaded>
      {isNaming && (
        <NewFile title="New workflow" textFor={newFile} onClose={() => setIsNaming(false)} />
      )}
    </Page>
  );
}
