import {
  Blocks,
  ChartColumn,
  GraduationCap,
  Inbox,
  ListTree,
  Monitor,
  Moon,
  Play,
  Sun,
  Zap,
} from "lucide-react";
import { Link, useLocation } from "wouter";
import { useApi } from "../api";
import { Segments } from "../ui";
import { count } from "../ui/format";
import logo from "./logo.svg";
import { SignOut } from "./SignOut";
import { useSession } from "./session";
import { chosenTheme } from "./theme";

const PLACES = [
  { href: "/", label: "Overview", icon: ChartColumn, covers: [""] },
  { href: "/teach", label: "Teach", icon: GraduationCap, covers: ["teach"] },
  { href: "/build", label: "Build", icon: Blocks, covers: ["build"] },
  { href: "/run", label: "Run", icon: Play, covers: ["run", "batches"] },
  { href: "/runs", label: "Inspect", icon: ListTree, covers: ["runs"] },
  { href: "/review", label: "Review", icon: Inbox, covers: ["review"] },
];

const THEMES = [
  { value: "system", label: "System theme", icon: Monitor },
  { value: "light", label: "Light theme", icon: Sun },
  { value: "dark", label: "Dark theme", icon: Moon },
];

export function Navigation() {
  const { role, person, project } = useSession();
  const section = useLocation()[0].split("/")[1] ?? "";
  const theme = chosenTheme.useValue() ?? "system";
  const waiting = useApi("/api/inbox/count", undefined, { refreshInterval: 3000 }).data?.count;
  return (
    <header className="masthead">
      <div className="brand">
        <img src={logo} alt="" width={24} height={24} />
        <strong>Lattice</strong>
        <span className="muted truncate">{project}</span>
      </div>
      <nav aria-label="Studio">
        {PLACES.filter(({ href }) => role === "admin" || href === "/review").map((place) => (
          <Link
            key={place.href}
            href={place.href}
            aria-current={place.covers.includes(section) ? "page" : undefined}
          >
            <place.icon />
            {place.label}
            {place.href === "/review" && waiting ? (
              <span className="waiting">
                {count(waiting)}
                <span className="visually-hidden"> waiting</span>
              </span>
            ) : null}
          </Link>
        ))}
        {role === "admin" && <TriggersLink isCurrent={section === "triggers"} />}
      </nav>
      <div className="settings">
        {person && (
          <span className="person small truncate">
            <span className="visually-hidden">Signed in as </span>
            {person}
          </span>
        )}
        <Segments label="Theme" value={theme} options={THEMES} onChange={chosenTheme.set} />
        <SignOut />
      </div>
    </header>
  );
}

/** It is there only in a project that has triggers, and counts those that are failing. */
function TriggersLink({ isCurrent }: { isCurrent: boolean }) {
  const triggers = useApi("/api/triggers", undefined, { refreshInterval: 10_000 }).data;
  if (!triggers?.length) return null;
  const failing = triggers.filter((each) => each.health === "failing").length;
  return (
    <Link href="/triggers" aria-current={isCurrent ? "page" : undefined}>
      <Zap />
      Triggers
      {failing > 0 && (
        <span className="waiting">
          {count(failing)}
          <span className="visually-hidden"> failing</span>
        </span>
      )}
    </Link>
  );
}
