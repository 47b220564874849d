import type { components } from "./schema";

export { api, call, download, imageAt, save } from "./client";
export { ApiError } from "./errors";
export { useEventStream } from "./events";
export { refresh, useAction, useApi, useWorkflows } from "./hooks";
export { type Attempt, attemptAt, newKey, sendOnce, useSendOnce } from "./once";

/** The API's models by name, as in `Schemas["Overview"]`. */
export type Schemas = components["schemas"];
