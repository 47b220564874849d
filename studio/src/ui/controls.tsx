import type { LucideIcon } from "lucide-react";
import { type ComponentProps, type ReactNode, useId } from "react";

type ButtonProps = ComponentProps<"button"> & {
  kind?: "primary" | "danger" | "quiet";
  small?: boolean;
  busy?: boolean;
  icon?: LucideIcon;
  /** Names a button that shows only its icon. */
  label?: string;
};

export function Button(props: ButtonProps) {
  const { kind, small, busy, icon: Icon, label, className, children, onClick, ...rest } = props;
  const classes = ["button", kind, small && "small", !children && "icon", className];
  return (
    <button
      type="button"
      className={classes.filter(Boolean).join(" ")}
      aria-label={label}
      title={label}
      // A button that is really disabled would lose the keyboard's focus.
      aria-disabled={busy || undefined}
      onClick={busy ? (event) => event.preventDefault() : onClick}
      {...rest}
    >
      {busy ? <span className="spinner" /> : Icon && <Icon />}
      {children}
    </button>
  );
}

/** What ties a control to its label, hint and error. Spread it on the control. */
export type ControlProps = { id: string; "aria-describedby": string; "aria-invalid": boolean };

export function Field(props: {
  label: ReactNode;
  hint?: ReactNode;
  error?: ReactNode;
  aside?: ReactNode;
  children: (control: ControlProps) => ReactNode;
}) {
  const id = useId();
  const { label, hint, error, aside } = props;
  return (
    <div className="field">
      <div className="row">
        <label className="field-label" htmlFor={id}>
          {label}
        </label>
        {aside}
      </div>
      {props.children({ id, "aria-describedby": `${id}-notes`, "aria-invalid": Boolean(error) })}
      <div id={`${id}-notes`} hidden={!error && !hint}>
        {error && <p className="field-error">{error}</p>}
        {hint && <p className="muted small">{hint}</p>}
      </div>
    </div>
  );
}

/** One choice of a few, side by side. An option with an icon shows only that. */
export function Segments<Value extends string | number>(props: {
  label: string;
  value: Value | undefined;
  options: readonly { value: Value; label: string; icon?: LucideIcon }[];
  onChange: (value: Value) => void;
}) {
  const name = useId();
  return (
    <fieldset className="segments" aria-label={props.label}>
      {props.options.map(({ value, label, icon: Icon }) => (
        <label key={value} title={Icon && label}>
          <input
            type="radio"
            name={name}
            checked={value === props.value}
            onChange={() => props.onChange(value)}
          />
          {Icon && <Icon />}
          <span className={Icon && "visually-hidden"}>{label}</span>
        </label>
      ))}
    </fieldset>
  );
}

export function Tick(props: {
  type?: "radio";
  label: string;
  hint?: string;
  checked: boolean;
  onChange: (checked: boolean) => void;
}) {
  return (
    <label className="tick-box">
      <input
        type={props.type ?? "checkbox"}
        name={props.type}
        checked={props.checked}
        onChange={(event) => props.onChange(event.target.checked)}
      />
      <span>
        <span className="field-label">{props.label}</span>
        <span className="small muted">{props.hint}</span>
      </span>
    </label>
  );
}
