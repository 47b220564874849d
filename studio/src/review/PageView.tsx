import { useEffect, useRef, useState } from "react";
import { imageAt, type Schemas, useApi } from "../api";
import { ErrorNotice, Loading } from "../ui";
import { formPath } from "./Evidence";
import type { Filling } from "./filling";

const percent = (share: number) => `${share * 100}%`;

const placed = ([left = 0, top = 0, right = 0, bottom = 0]: number[]) => ({
  left: percent(left),
  top: percent(top),
  width: percent(right - left),
  height: percent(bottom - top),
});

/** Not cached, since a reviewer passes through hundreds of pages. */
function useImage(url: string) {
  const [state, setState] = useState<{ image?: string; error?: unknown }>({});
  useEffect(() => {
    imageAt(url).then(
      (image) => setState({ image }),
      (error) => setState({ error }),
    );
  }, [url]);
  return state;
}

/** One page, with a box around each value. Give it a `key` for each page. */
export function PageView(props: {
  question: Schemas["Question"];
  original: Schemas["ShownOriginal"];
  page: number;
  filling: Filling;
  isZoomed: boolean;
}) {
  const { question, original, page, filling, isZoomed } = props;
  const path = { request_id: question.request_id, content_hash: original.content_hash, page };
  const place = `${original.content_hash}/pages/${page}`;
  const { image, error } = useImage(`/api/inbox/${question.request_id}/originals/${place}`);
  const found = useApi(
    "/api/inbox/{request_id}/originals/{content_hash}/pages/{page}/words",
    filling.field ? { path } : null,
    { revalidateOnFocus: false },
  );
  const onPage = found.data ?? [];
  const current = filling.field?.id;

  const frame = useRef<HTMLDivElement>(null);
  function centre() {
    const [box, mark] = [frame.current, frame.current?.querySelector("[data-current=true]")];
    if (!box || !(mark instanceof HTMLElement)) return;
    box.scrollTo({
      left: mark.offsetLeft + (mark.offsetWidth - box.clientWidth) / 2,
      top: mark.offsetTop - box.clientHeight / 2,
    });
  }
  useEffect(centre, [current, isZoomed]);

  const suggested = original.values
    .map((each) => ({ ...each, id: formPath(each.field) }))
    .filter(({ id, page: on }) => on === page && filling.isAsSuggested(id) && !filling.pickOf(id));
  const picked = filling.fields.flatMap(({ id }) => {
    const pick = filling.pickOf(id);
    const chosen = pick?.place === place ? onPage.slice(pick.first, pick.last + 1) : [];
    return chosen.map(({ box }) => ({ id, box }));
  });

  if (!image) return error ? <ErrorNotice error={error} /> : <Loading />;
  return (
    <>
      <ErrorNotice error={found.error} />
      <div ref={frame} className="review-source review-frame scroll">
        <div className="review-page" data-zoomed={isZoomed}>
          <img src={image} alt={`Page ${page} of ${original.name}`} onLoad={centre} />
          {[...suggested, ...picked].map(({ id, box }, at) => (
            <mark
              key={at}
              style={placed(box)}
              data-field={id}
              data-current={id === current}
              data-unsure={question.unsure_fields.includes(id.split(".")[0] ?? "")}
            />
          ))}
          {/* Out of the tab order: with a keyboard, typing in the field is quicker. */}
          {onPage.map((word, at) => (
            <button
              key={at}
              type="button"
              tabIndex={-1}
              aria-label={word.text}
              style={placed(word.box)}
              onMouseDown={(event) => event.preventDefault()}
              onClick={(event) => filling.click(place, onPage, at, event.shiftKey)}
            />
          ))}
        </div>
      </div>
    </>
  );
}
