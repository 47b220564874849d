export type { NodeState } from "./elements";
export { Graph } from "./Graph";
export type { Outline } from "./layout";
