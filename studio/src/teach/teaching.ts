import { useEffect, useState } from "react";
import useSWR, { mutate } from "swr";
import { api, call, type Schemas } from "../api";
import { token } from "../api/client";
import { store } from "../ui/store";

export type Teaching = Schemas["Teaching"];
export type Question = Schemas["TeachQuestion"];

export const pathOf = ({ name }: { name: string }) => ({ path: { name } });

/** Fetch the labels and the counts again, but not the slower groups and estimate. */
export const reload = () => mutate((key) => Array.isArray(key) && key[0] === "/api/teach/{name}");

/** Fetch what is slow to compute. Changes to the key wait for the request that is under way. */
export function useSlow<Data>(key: unknown[], fetcher: () => Promise<Data>) {
  const wanted = JSON.stringify(key);
  const [asked, setAsked] = useState(wanted);
  const query = useSWR(asked, fetcher, { keepPreviousData: true, revalidateOnFocus: false });
  const { isValidating } = query;
  useEffect(() => {
    if (!isValidating) setAsked(wanted);
  }, [isValidating, wanted]);
  return query;
}

/** The answers that were given in this page, oldest first, which Undo takes back. */
export const given = store<{ name: string; question: Question; label: string }[]>([]);
token.subscribe(() => given.set([]));

export async function addLabel(teaching: Teaching, name: string, description = "") {
  const body = { name, description };
  await call(api.POST("/api/teach/{name}/labels", { params: pathOf(teaching), body }));
  await reload();
}

export async function changeLabel(teaching: Teaching, body: Schemas["LabelChange"]) {
  await call(api.PATCH("/api/teach/{name}/labels", { params: pathOf(teaching), body }));
  given.set(
    given
      .get()
      .map((each) =>
        each.name === teaching.name && each.label === body.label
          ? { ...each, label: body.name }
          : each,
      ),
  );
  await reload();
}

/** Change a row's answer from the one that `was` seen, and say whether that changed anything. */
export async function putAnswer(
  { name }: Teaching,
  row: string,
  body: { label: string | null; was: string | null },
) {
  const params = { path: { name, row } };
  return (await call(api.PUT("/api/teach/{name}/answers/{row}", { params, body }))).is_changed;
}
