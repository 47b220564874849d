import { createContext, use } from "react";
import { token, wasRefused } from "../api/client";
import { keptStore, storedUnder } from "../ui/store";

/** The name that a reviewer answers under, and the answers not yet sent. Signing out clears both. */
export const reviewer = keptStore("lattice.reviewer");
export const drafts = keptStore("lattice.drafts");
const author = keptStore("lattice.author");
/** It changes for a moment, which every tab hears. A token that is refused does not change it. */
const signOuts = keptStore("lattice.signingOut");

/** `person` is the holder of a personal token, and null with a shared one. */
export type Session = { role: "admin" | "reviewer"; person: string | null; project: string };

export const SessionContext = createContext<Session>({
  role: "reviewer",
  person: null,
  project: "",
});

export const useSession = () => use(SessionContext);

/** Tells apart the projects, and the people, that share a browser and an address. */
export const ownerOf = ({ project, role, person }: Session) =>
  JSON.stringify([project, role, person]);

/** The start of the keys under which Build stores somebody's unsaved edits. */
export const editsOf = (session: Session) => `lattice.build ${ownerOf(session)} `;

/** Takes a token, or a whole link that holds one. */
export function signIn(text: string) {
  // The `+` of a base64 token would be read as a space.
  const [, fragment] = text.trim().replaceAll("+", "%2B").split("#");
  const given = new URLSearchParams(fragment).get("token") ?? text.trim();
  const fitsInHeader = /^[!-~]{1,1024}$/.test(given);
  wasRefused.set(!fitsInHeader);
  if (fitsInHeader) token.set(given);
}

function forgetWork() {
  for (const each of [reviewer, drafts, author]) each.set(null);
}

/** Clears what somebody else left, as when their token was revoked or another's link is opened. */
export function claimDrafts(session: Session) {
  const own = ownerOf(session);
  if (author.get() !== null && author.get() !== own) forgetWork();
  author.set(own);
}

/** Lets go of work that is held in memory when its owner signs out, in this tab or another. */
export function onSignOut(forget: () => void) {
  signOuts.subscribe(forget);
}

export function signOut(session: Session) {
  for (const key of storedUnder(editsOf(session))) localStorage.removeItem(key);
  forgetWork();
  signOuts.set("now");
  signOuts.set(null);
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
