import { LogOut } from "lucide-react";
import { useState } from "react";
import { ActionDialog, Button } from "../ui";
import { storedUnder } from "../ui/store";
import { editsOf, signOut, useSession } from "./session";

/** It asks first if that would discard edits in Build. */
export function SignOut() {
  const session = useSession();
  const [isAsking, setAsking] = useState(false);
  const begin = () =>
    storedUnder(editsOf(session)).length > 0 ? setAsking(true) : signOut(session);
  return (
    <>
      <Button kind="quiet" icon={LogOut} label="Sign out" onClick={begin} />
      {isAsking && (
        <ActionDialog
          title="Discard your unsaved edits?"
          verb="Discard them, and sign out"
          isGrave
          act={async () => signOut(session)}
          onClose={() => setAsking(false)}
        >
          <p>
            Signing out leaves nothing for the next person. To keep your edits, go back, and save
            each workflow that Build marks as unsaved.
          </p>
        </ActionDialog>
      )}
    </>
  );
}
