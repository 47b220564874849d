import { Compass } from "lucide-react";
import { lazy, Suspense } from "react";
import { Link, Redirect, Route, Switch, useLocation } from "wouter";
import { Empty, Loading, Page } from "../ui";
import { ErrorBoundary } from "./ErrorBoundary";
import { useSession } from "./session";

const ReviewPage = lazy(() => import("../review/ReviewPage"));

const ADMIN_PAGES = Object.entries({
  "/": lazy(() => import("../overview/OverviewPage")),
  "/teach/:name?": lazy(() => import("../teach/TeachPage")),
  "/build": lazy(() => import("../build/BuildPage")),
  "/run": lazy(() => import("../run/StartPage")),
  "/batches/:batchId": lazy(() => import("../run/BatchPage")),
  "/runs": lazy(() => import("../inspect/RunsPage")),
  "/runs/:runId": lazy(() => import("../inspect/RunPage")),
  "/triggers": lazy(() => import("../triggers/TriggersPage")),
});

export function Pages() {
  const isAdmin = useSession().role === "admin";
  const [place] = useLocation();
  return (
    <ErrorBoundary place={place}>
      <Suspense fallback={<Loading />}>
        <Switch>
          <Route path="/review/:requestId?" component={ReviewPage} />
          {isAdmin &&
            ADMIN_PAGES.map(([path, page]) => <Route key={path} path={path} component={page} />)}
          <Route>{isAdmin ? <NotFound /> : <Redirect to="/review" replace />}</Route>
        </Switch>
      </Suspense>
    </ErrorBoundary>
  );
}

function NotFound() {
  const home = (
    <Link className="button" href="/">
      Go to the overview
    </Link>
  );
  return (
    <Page title="Not found">
      <Empty icon={Compass} title="There is no page at this address" action={home} />
    </Page>
  );
}
