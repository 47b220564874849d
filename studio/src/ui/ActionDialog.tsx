import type { ReactNode } from "react";
import { ApiError, refresh, useAction } from "../api";
import { Button } from "./controls";
import { Dialog } from "./Dialog";
import { ErrorNotice } from "./states";

/** Awaited after an action, so that on a slow network the page does not offer it again. */
export const refreshRuns = () =>
  Promise.all(["/api/runs", "/api/batches", "/api/inbox"].map((routes) => refresh(routes)));

/** Asks before it acts. It closes once `act` has succeeded, and otherwise shows why not. */
export function ActionDialog(props: {
  title: string;
  verb: string;
  isGrave?: boolean;
  disabled?: boolean;
  act: () => Promise<unknown>;
  onClose: () => void;
  children: ReactNode;
}) {
  const action = useAction(async () => {
    await props.act().finally(refreshRuns);
    props.onClose();
  });
  const isOutdated = action.error instanceof ApiError && action.error.code === "changed";
  return (
    <Dialog title={props.title} onClose={props.onClose}>
      <form
        className="stack"
        onSubmit={(event) => {
          event.preventDefault();
          if (!action.busy) action.run();
        }}
      >
        {props.children}
        <ErrorNotice error={action.error} />
        <div className="row ending">
          <Button onClick={props.onClose}>Go back</Button>
          <Button
            type="submit"
            kind={props.isGrave ? "danger" : "primary"}
            busy={action.busy}
            disabled={props.disabled || isOutdated}
            // The second click of the double click that opened the dialog may land here.
            onClick={(event) => event.detail > 1 && event.preventDefault()}
          >
            {props.verb}
          </Button>
        </div>
      </form>
    </Dialog>
  );
}
