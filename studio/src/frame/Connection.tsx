import { isConnected } from "../api/client";
import { Notice } from "../ui";

/** The inbox's count is always being fetched, so both the loss and the return are noticed. */
export function Connection() {
  if (isConnected.useValue()) return null;
  return (
    <Notice tone="warn">
      <strong>The connection is lost.</strong> What you see may be out of date. Trying again…
    </Notice>
  );
}
