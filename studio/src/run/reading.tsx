import { useId } from "react";
import { ApiError } from "../api";
import { Field } from "../ui";

export type Reading = {
  encoding?: string;
  locale?: string;
  sheet?: string;
  hidden_rows?: "skip" | "include";
  mixed_currencies?: boolean;
};

const OPTIONS = [
  {
    name: "encoding",
    label: "Encoding",
    usual: "Detected",
    offers: ["cp1252", "cp1250", "cp1251", "shift_jis", "gb18030"],
  },
  {
    name: "locale",
    label: "Locale",
    usual: "Inferred",
    offers: ["en-US", "en-GB", "de-DE", "fr-FR", "es-ES"],
  },
  { name: "sheet", label: "Sheet", usual: "The best fit", offers: [] },
  { name: "hidden_rows", label: "Hidden rows", usual: "Refuse", offers: ["skip", "include"] },
  { name: "mixed_currencies", label: "Allow mixed currencies", usual: "no", offers: ["yes"] },
] as const;

/** The readers' advice names the API's parameters. These are the same choices on this page. */
const ADVICE = {
  map: "Choose a column for each field below.",
  encoding:
    "Give its encoding below. Excel's plain CSV is `cp1252` in Western Europe and the Americas.",
  locale:
    "Give the locale below: `en-US` for 1,234.50 and month first, `en-GB` for day first, or `de-DE` for 1.234,50.",
  sheet: "Name the sheet below. Only a workbook has sheets.",
  hidden_rows: "Under “Hidden rows” below, choose `skip` for the visible rows alone, or `include`.",
  mixed_currencies:
    "Add a `currency` column and field, run each currency's rows apart, or allow mixed currencies below.",
};

export function reworded(error: unknown): unknown {
  if (!(error instanceof ApiError)) return error;
  const named = (error.body.parameters as string[] | undefined) ?? [];
  const advice = Object.entries(ADVICE).find(([name]) => named.includes(name));
  return advice ? new ApiError(error.status, { ...error.body, fix: advice[1] }) : error;
}

/** It opens by itself when an error `asked` for one of these parameters. */
export function ReadingOptions(props: {
  reading: Reading;
  asked: string[];
  /** The options to offer, if not all. */
  only?: string[];
  onChange: (reading: Reading) => void;
}) {
  const { reading } = props;
  const id = useId();
  const isWanted = OPTIONS.some(({ name }) => props.asked.includes(name) || reading[name]);
  return (
    <details className="run-options" open={isWanted}>
      <summary>How to read the file</summary>
      <div className="run-across">
        {OPTIONS.map(({ name, label, usual, offers }) => {
          if (props.only && !props.only.includes(name)) return null;
          const take = (text: string) =>
            props.onChange({ ...reading, [name]: text.trim() || undefined });
          return (
            <Field key={name} label={label}>
              {(control) => (
                <>
                  <input
                    {...control}
                    list={id + name}
                    placeholder={usual}
                    defaultValue={reading[name]?.toString()}
                    // The file is read again for each change, so half a name is not one.
                    onChange={({ target }) =>
                      offers.some((offer) => offer === target.value) && take(target.value)
                    }
                    onBlur={({ target }) => take(target.value)}
                    onKeyDown={(event) => {
                      if (event.key !== "Enter") return;
                      event.preventDefault();
                      take(event.currentTarget.value);
                    }}
                  />
                  <datalist id={id + name}>
                    {offers.map((offer) => (
                      <option key={offer} value={offer} />
                    ))}
                  </datalist>
                </>
              )}
            </Field>
          );
        })}
      </div>
    </details>
  );
}
