import { useEffect, useLayoutEffect } from "react";
import { mutate, SWRConfig, type SWRConfiguration } from "swr";
import { ApiError, useApi } from "../api";
import { token } from "../api/client";
import { Loaded } from "../ui";
import { Connection } from "./Connection";
import { ErrorBoundary } from "./ErrorBoundary";
import { Navigation } from "./Navigation";
import { Pages } from "./Pages";
import { PressNote } from "./PressNote";
import { SignIn } from "./SignIn";
import { claimDrafts, SessionContext } from "./session";
import { useAppliedTheme } from "./theme";

const RETRY_MS = 2000;

const FETCHING: SWRConfiguration = {
  dedupingInterval: 200,
  // Being offline says nothing about a server on this machine.
  refreshWhenOffline: true,
  isOnline: () => true,
  onErrorRetry(error, _key, _config, revalidate, attempt) {
    if (error instanceof ApiError && error.isTransient) setTimeout(revalidate, RETRY_MS, attempt);
  },
};

export function App() {
  useAppliedTheme();
  const current = token.useValue();
  // Whoever signs in next must not be shown what was fetched for the last person.
  useEffect(() => (current ? () => void mutate(() => true, undefined) : undefined), [current]);
  if (current === null) return <SignIn />;
  return (
    <ErrorBoundary key={current}>
      <SWRConfig value={FETCHING}>
        <Frame />
      </SWRConfig>
    </ErrorBoundary>
  );
}

function Frame() {
  const session = useApi("/api/session");
  useLayoutEffect(() => session.data && claimDrafts(session.data), [session.data]);
  if (!session.data) {
    return (
      <main className="alone">
        <Loaded query={session}>{() => null}</Loaded>
      </main>
    );
  }
  return (
    <SessionContext value={session.data}>
      <div className="frame">
        <a className="skip button" href="#page">
          Skip to the page
        </a>
        <Navigation />
        <main id="page" tabIndex={-1}>
          <Pages />
        </main>
        <div className="passing">
          <PressNote />
          <Connection />
        </div>
      </div>
    </SessionContext>
  );
}
