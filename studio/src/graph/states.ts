import {
  CircleAlert,
  CircleCheck,
  CircleDashed,
  CircleHelp,
  CirclePause,
  CircleX,
  Clock,
  LoaderCircle,
  type LucideIcon,
  TriangleAlert,
} from "lucide-react";
import type { Schemas } from "../api";
import type { Tone } from "../ui";

/** How a step of a run stands, or what the check found in a block. */
export type State = Schemas["StepSummary"]["state"] | "error" | "warning";

export const STATES: Record<State, { label: string; tone: Tone; icon: LucideIcon }> = {
  ok: { label: "Done", tone: "good", icon: CircleCheck },
  unsure: { label: "Unsure", tone: "warn", icon: CircleHelp },
  failed: { label: "Failed", tone: "bad", icon: CircleX },
  skipped: { label: "Skipped", tone: "neutral", icon: CircleDashed },
  running: { label: "Running", tone: "accent", icon: LoaderCircle },
  waiting: { label: "Waiting", tone: "warn", icon: Clock },
  in_doubt: { label: "In doubt", tone: "warn", icon: TriangleAlert },
  stopped: { label: "Unfinished", tone: "neutral", icon: CirclePause },
  error: { label: "Has an error", tone: "bad", icon: CircleAlert },
  warning: { label: "Has a warning", tone: "warn", icon: TriangleAlert },
};
