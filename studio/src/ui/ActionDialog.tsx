import type { ReactNode } from "react";
import { refresh, useAction } from "../api";
import { Button } from "./controls";
import { Dialog } from "./Dialog";
import { ErrorNotice } from "./states";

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
    await props.act();
    props.onClose();
    refresh("/api/runs");
    refresh("/api/batches");
    refresh("/api/inbox");
  });
  return (
    <Dialog title={props.title} onClose={props.onClose}>
      <form
        className="stack"
        onSubmit={(event) => {
          event.preventDefault();
          action.run();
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
            disabled={props.disabled}
          >
            {props.verb}
          </Button>
        </div>
      </form>
    </Dialog>
  );
}
