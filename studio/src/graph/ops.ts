import {
  Bot,
  Box,
  Combine,
  Hourglass,
  Layers,
  ListChecks,
  type LucideIcon,
  OctagonX,
  Package,
  PenLine,
  Repeat,
  ScanText,
  Split,
  Tags,
  UserCheck,
  Workflow,
  Wrench,
} from "lucide-react";

export type Family = "model" | "action" | "flow" | "data";
type OpLook = { title: string; about: string; icon: LucideIcon; family: Family };

const look = (family: Family, icon: LucideIcon, title: string, about: string): OpLook => ({
  family,
  icon,
  title,
  about,
});

export const OPS: ReadonlyMap<string, OpLook> = new Map([
  ["LLM_CLASSIFY", look("model", Tags, "Classify", "A model picks one of your labels.")],
  ["LLM_EXTRACT", look("model", ScanText, "Extract", "A model fills in fields from a text.")],
  ["LLM_CHOOSE", look("model", ListChecks, "Choose", "A model picks an item of a list.")],
  ["LLM_WRITE", look("model", PenLine, "Write", "A model writes a text of bounded length.")],
  ["TOOL_CALL", look("action", Wrench, "Tool", "Calls one of the project's tools.")],
  ["HUMAN", look("action", UserCheck, "Person", "Waits for a person to approve or answer.")],
  ["AGENT", look("action", Bot, "Agent", "Gives a task to an agent.")],
  ["SWITCH", look("flow", Split, "Switch", "Takes the edge whose case matches a value.")],
  ["MAP", look("flow", Layers, "Map", "Runs its body for each item of a list.")],
  ["LOOP", look("flow", Repeat, "Loop", "Runs its body until a condition holds.")],
  ["WAIT", look("flow", Hourglass, "Wait", "Waits for a while, until a time, or for an event.")],
  ["CALL", look("flow", Workflow, "Call", "Runs another workflow.")],
  ["FAIL", look("flow", OctagonX, "Fail", "Rejects the input, with a message.")],
  ["PACK", look("data", Package, "Pack", "Holds a value, and can make it smaller.")],
  ["MERGE", look("data", Combine, "Merge", "Combines values, such as those of branches.")],
]);

export const lookOf = (op: string) => OPS.get(op) ?? look("data", Box, op || "No op", "");
