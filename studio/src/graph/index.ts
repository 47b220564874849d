export type { NodeState, State } from "./elements";
export { Graph } from "./Graph";
export type { Outline } from "./layout";
