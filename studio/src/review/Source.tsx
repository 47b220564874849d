import { ChevronLeft, ChevronRight, ZoomIn, ZoomOut } from "lucide-react";
import { useState } from "react";
import { type Schemas, useApi } from "../api";
import { Button, Card, Segments } from "../ui";
import { Evidence, formPath } from "./Evidence";
import { type Filling, useFilling } from "./filling";
import { PageView } from "./PageView";

const PHONE_PX = 560;
const VIEWS = [
  { value: "page", label: "Page" },
  { value: "text", label: "Text" },
];

/** What a question is about: the pages of its PDFs and pictures if it has any, and its text. */
export function Source(props: { question: Schemas["Question"]; focused: string | undefined }) {
  const { question, focused } = props;
  const { data: originals = [] } = useApi(
    "/api/inbox/{request_id}/originals",
    { path: { request_id: question.request_id } },
    { revalidateOnFocus: false },
  );
  const filling = useFilling(question, focused);
  const [view, setView] = useState("page");
  // A whole page is too small to read on a phone.
  const [isZoomed, setZoomed] = useState(() => innerWidth < PHONE_PX);
  const [turned, turn] = useState<{ to: number; field: string | undefined }>();

  const pages = originals.flatMap((original) =>
    Array.from({ length: original.pages }, (_, at) => ({ original, page: at + 1 })),
  );
  const field = filling.field?.id;
  const ofField = pages.findIndex(({ original, page }) =>
    original.values.some((each) => each.page === page && formPath(each.field) === field),
  );
  // Choosing another field turns to its page, if it has one.
  const at = turned && (turned.field === field || ofField < 0) ? turned.to : Math.max(ofField, 0);
  const shown = pages[at];
  const views = shown && (
    <Segments label="Show the page or its text" options={VIEWS} value={view} onChange={setView} />
  );
  if (!shown || view === "text") {
    return <Evidence evidence={question.evidence} focused={focused} actions={views} />;
  }
  return (
    <Card title="What came in" className="review-evidence" actions={views}>
      <FieldToFill filling={filling} />
      <div className="row small muted">
        <span className="grow review-text">
          {shown.original.name}
          {shown.original.pages > 1 && `, page ${shown.page} of ${shown.original.pages}`}
        </span>
        {pages.length > 1 && (
          <>
            <Button
              icon={ChevronLeft}
              label="Previous page"
              disabled={at === 0}
              onClick={() => turn({ to: at - 1, field })}
            />
            <Button
              icon={ChevronRight}
              label="Next page"
              disabled={at === pages.length - 1}
              onClick={() => turn({ to: at + 1, field })}
            />
          </>
        )}
        <Button
          icon={isZoomed ? ZoomOut : ZoomIn}
          label={isZoomed ? "Zoom out" : "Zoom in"}
          onClick={() => setZoomed(!isZoomed)}
        />
      </div>
      <PageView key={at} question={question} {...shown} filling={filling} isZoomed={isZoomed} />
    </Card>
  );
}

function FieldToFill({ filling }: { filling: Filling }) {
  const { field, fields, value, missed } = filling;
  if (!field) return null;
  const readings = filling.pickOf(field.id)?.readings ?? [];
  return (
    <div className="stack tight">
      <label className="row">
        <span>Pick the words for</span>
        <select value={field.id} onChange={(event) => filling.choose(event.target.value)}>
          {fields.map(({ id, label }) => (
            <option key={id} value={id}>
              {label}
            </option>
          ))}
        </select>
      </label>
      <div className="row small review-filled" role="status">
        {missed !== undefined ? (
          <span className="field-error">
            “{missed}” is not a {field.kind}. Pick another word, or type it.
          </span>
        ) : readings.length > 1 ? (
          <>
            Which is meant?
            {readings.map((each) => (
              <Button
                key={String(each)}
                small
                kind={each === value ? "primary" : undefined}
                aria-pressed={each === value}
                onClick={() => filling.fill(each)}
              >
                {field.kind === "date" ? inWords(String(each)) : String(each)}
              </Button>
            ))}
          </>
        ) : (
          <span className="muted truncate">
            Now: <strong>{String(value ?? "") || "empty"}</strong>
            {field.kind === "text" && " · pick the next word to add it"}
          </span>
        )}
      </div>
    </div>
  );
}

const inWords = (date: string) =>
  new Date(date).toLocaleDateString(undefined, { dateStyle: "long", timeZone: "UTC" });
