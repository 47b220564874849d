import createClient from "openapi-fetch";
import { parseJson } from "../json";
import { keptStore, store } from "../ui/store";
import { ApiError } from "./errors";
import type { paths } from "./schema";

export const token = keptStore("lattice.token");
export const isConnected = store(true);
/** The server would not take the last token. */
export const wasRefused = store(false);

/** What a proxy answers when the server behind it is down. */
const NO_SERVER = [502, 504];

/** `fetch` with the token. Anything but success is thrown as an ApiError. */
export async function send(request: Request): Promise<Response> {
  const sent = token.get();
  request.headers.set("Authorization", `Bearer ${sent}`);
  const response = await fetch(request).catch(() => request.signal.throwIfAborted());
  if (!response || NO_SERVER.includes(response.status)) {
    isConnected.set(false);
    throw new ApiError(0, {
      code: "unreachable",
      message: "The server cannot be reached.",
      fix: "Check your connection, and that the server is running.",
    });
  }
  isConnected.set(true);
  if (response.ok) return response;
  if (response.status === 401 && sent !== null && token.get() === sent) {
    wasRefused.set(true);
    token.set(null);
  }
  throw new ApiError(response.status, await response.json().catch(() => ({})));
}

/** The client reads an answer with its `json`, which would round long numbers. */
async function sendForJson(request: Request) {
  const response = await send(request);
  return Object.assign(response, { json: async () => parseJson(await response.text()) });
}

export const api = createClient<paths>({ fetch: sendForJson });

/** The body of a call's answer: `await call(api.POST("/api/runs", { body }))`. */
export async function call<Data>(pending: Promise<{ data?: Data }>): Promise<Data> {
  return (await pending).data as Data;
}

/** A plain link cannot carry the token, so the file is fetched and then saved. */
export async function download(url: string, name: string) {
  save(await (await send(new Request(url))).blob(), name);
}

/** An image as a `data:` address, since an <img> cannot carry the token. */
export async function imageAt(url: string): Promise<string> {
  const image = await (await send(new Request(url))).blob();
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result));
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(image);
  });
}

export function save(content: Blob, name: string) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(content);
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
