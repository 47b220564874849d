import { createContext, use } from "react";
import { token, wasRefused } from "../api/client";
import { keptStore } from "../ui/store";

/** The name that a reviewer answers under, and the answers not yet sent. Signing out clears both. */
export const reviewer = keptStore("lattice.reviewer");
export const drafts = keptStore("lattice.drafts");

/** `person` is the holder of a personal token, and null with a shared one. */
export type Session = { role: "admin" | "reviewer"; person: string | null; project: string };

export const SessionContext = createContext<Session>({
  role: "reviewer",
  person: null,
  project: "",
});

export const useSession = () => use(SessionContext);

/** Takes a token, or a whole link that holds one. */
export function signIn(text: string) {
  // The `+` of a base64 token would be read as a space.
  const [, fragment] = text.trim().replaceAll("+", "%2B").split("#");
  const given = new URLSearchParams(fragment).get("token") ?? text.trim();
  const fitsInHeader = /^[!-~]{1,1024}$/.test(given);
  wasRefused.set(!fitsInHeader);
  if (fitsInHeader) token.set(given);
}

export function signOut() {
  reviewer.set(null);
  drafts.set(null);
  wasRefused.set(false);
  token.set(null);
}

/** The token leaves the address bar at once, so that a copied address does not hold it. */
export function takeTokenFromAddress() {
  const { hash, pathname, search } = location;
  if (!hash.startsWith("#token=")) return;
  history.replaceState(null, "", pathname + search);
  signIn(hash);
}
