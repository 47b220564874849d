import type { components } from "./schema";

export { api, call, download, imageAt, save } from "./client";
export { ApiError } from "./errors";
export { useEventStream } from "./events";
export { newKey, refresh, useAction, useApi, useOneTimeKey, useWorkflows } from "./hooks";

/** The API's models by name, as in `Schemas["Overview"]`. */
export type Schemas = components["schemas"];
