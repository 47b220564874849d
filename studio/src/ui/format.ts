/** Figures and times, written the same way on every page. */

export const count = (value: number) => value.toLocaleString("en");

export const counted = (value: number, noun: string) =>
  `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

/** An unknown price is not zero, and a fraction of a cent is not either. */
export function dollars(usd: number | null | undefined): string {
  if (usd == null) return "unknown";
  if (usd === 0) return "$0";
  const digits = usd < 0.1 ? { maximumSignificantDigits: 2 } : {};
  return usd.toLocaleString("en", { style: "currency", currency: "USD", ...digits });
}

/** What something has cost. Money that was only reserved is an upper bound. */
export const cost = (of: { cost_usd: number | null; is_cost_bound: boolean }) =>
  (of.is_cost_bound && of.cost_usd ? "up to " : "") + dollars(of.cost_usd);

/** Only none is 0%, and only all is 100%. */
export function percent(share: number): string {
  if (share > 0 && share < 0.01) return "<1%";
  if (share > 0.99 && share < 1) return ">99%";
  return `${Math.round(share * 100)}%`;
}

export function duration(seconds: number): string {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 60) return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  if (seconds < 3600) return `${Math.round(seconds / 60)} min`;
  if (seconds < 172_800) return `${(seconds / 3600).toFixed(1)} h`;
  return `${Math.round(seconds / 86_400)} days`;
}

/** Seconds since the epoch, or ISO 8601. */
type Moment = number | string;

const toDate = (at: Moment) => new Date(typeof at === "number" ? at * 1000 : at);

export const dateTime = (at: Moment) =>
  toDate(at).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

const RELATIVE = new Intl.RelativeTimeFormat("en");
const UNITS = [
  ["day", 86_400],
  ["hour", 3600],
  ["minute", 60],
] as const;

/** "5 minutes ago", or "in 2 days". */
export function ago(at: Moment): string {
  const seconds = (toDate(at).getTime() - Date.now()) / 1000;
  const unit = UNITS.find(([, length]) => Math.abs(seconds) >= length);
  if (unit) return RELATIVE.format(Math.trunc(seconds / unit[1]), unit[0]);
  return seconds > 5 ? "in under a minute" : "just now";
}

/** `order_id` becomes "Order id". */
export function words(name: string): string {
  const spaced = name.replaceAll("_", " ").trim() || name;
  return spaced.charAt(0).toUpperCase() + spaced.slice(1);
}
