import { X } from "lucide-react";
import { type ReactNode, useId, useLayoutEffect, useRef } from "react";
import { Button } from "./controls";

/** Modal for as long as it is rendered. */
export function Dialog(props: { title: string; onClose: () => void; children: ReactNode }) {
  const dialog = useRef<HTMLDialogElement>(null);
  const id = useId();
  useLayoutEffect(() => {
    const element = dialog.current;
    element?.showModal();
    // Closing it before it is removed gives the focus back to what opened it.
    return () => element?.close();
  }, []);
  return (
    <dialog ref={dialog} className="dialog" aria-labelledby={id} onCancel={props.onClose}>
      <div className="stack">
        <div className="row">
          <h2 id={id} className="grow">
            {props.title}
          </h2>
          <Button kind="quiet" small icon={X} label="Close" onClick={props.onClose} />
        </div>
        {props.children}
      </div>
    </dialog>
  );
}
