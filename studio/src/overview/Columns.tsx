import { useState } from "react";

type Series = { name: string; color: string };
export type Column = {
  label: string;
  /** One for each series, from the bottom up. */
  values: number[];
  /** The same, in words. */
  texts: string[];
  /** The true height is unknown, and at least this. */
  isOpenEnded?: boolean;
};

const MOST_LABELS = 7;

/** A stacked column chart. Its figures are in a table too, for keyboards and screen readers. */
export function Columns(props: {
  series: Series[];
  columns: Column[];
  write: (value: number) => string;
  top?: number;
}) {
  const { series, columns, write } = props;
  const [isOpen, setOpen] = useState(false);
  const top = props.top ?? roundedUp(Math.max(...columns.map(({ values }) => sum(values))));
  const every = Math.ceil(columns.length / MOST_LABELS);
  return (
    <>
      <div className="chart" aria-hidden>
        <div className="chart-scale">
          {[1, 0.5, 0].map((share) => (
            <span key={share}>{write(top * share)}</span>
          ))}
        </div>
        <div className="chart-columns">
          {columns.map((column, position) => (
            <div key={column.label} className="chart-column">
              {series.map(({ name, color }, index) => (
                <i
                  key={name}
                  style={{ background: color, height: height(column.values[index], top) }}
                />
              ))}
              {column.isOpenEnded && <i className="unknown" />}
              {(columns.length - 1 - position) % every === 0 && (
                <span className="chart-label">{column.label}</span>
              )}
              <div
                className="chart-tip"
                data-side={position < columns.length / 2 ? "right" : "left"}
              >
                <strong>{column.label}</strong>
                {series.map(({ name, color }, index) => (
                  <div key={name} className="row">
                    <Swatch color={color} />
                    <span className="grow">{name}</span>
                    {column.texts[index]}
                  </div>
                ))}
              </div>
            </div>
          ))}
        </div>
      </div>
      <details className="small" onToggle={(event) => setOpen(event.currentTarget.open)}>
        <summary className="muted">Show as a table</summary>
        {isOpen && (
          <div className="scroll">
            <table>
              <thead>
                <tr>
                  <th>When</th>
                  {series.map(({ name }) => (
                    <th key={name} className="number">
                      {name}
                    </th>
                  ))}
                </tr>
              </thead>
              <tbody>
                {columns.map(({ label, texts }) => (
                  <tr key={label}>
                    <td>{label}</td>
                    {series.map(({ name }, index) => (
                      <td key={name} className="number">
                        {texts[index]}
                      </td>
                    ))}
                  </tr>
                ))}
              </tbody>
            </table>
          </div>
        )}
      </details>
    </>
  );
}

export const Swatch = ({ color }: { color: string }) => (
  <span className="swatch" style={{ background: color }} />
);

export const sum = (values: number[]) => values.reduce((total, value) => total + value, 0);

const height = (value: number | undefined, top: number) =>
  value ? `max(1px, ${(value / top) * 100}%)` : 0;

/** To a figure whose half is round too. */
function roundedUp(most: number): number {
  if (most <= 0) return 2;
  const power = 10 ** Math.floor(Math.log10(most));
  return power * ([1, 2, 3, 4, 6, 8].find((step) => step * power >= most) ?? 10);
}
