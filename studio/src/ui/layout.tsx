import { type ReactNode, useEffect } from "react";

type Headed = { subtitle?: ReactNode; actions?: ReactNode; children?: ReactNode };

/** A `full` page takes the whole window, and its parts scroll by themselves. */
export function Page(props: Headed & { title: string; full?: boolean }) {
  const { title, subtitle, actions } = props;
  useEffect(() => {
    document.title = `${title} · Lattice Studio`;
  }, [title]);
  return (
    <div className={props.full ? "page full" : "page"}>
      <header>
        <div>
          <h1>{title}</h1>
          {subtitle && <div className="muted">{subtitle}</div>}
        </div>
        {actions && <div className="row">{actions}</div>}
      </header>
      {props.children}
    </div>
  );
}

/** A `flush` card has no padding, for a table or a graph. */
export function Card(props: Headed & { title?: string; flush?: boolean; className?: string }) {
  const { title, subtitle, actions } = props;
  const classes = ["card", props.flush && "flush", props.className];
  return (
    <section className={classes.filter(Boolean).join(" ")} aria-label={title}>
      {title && (
        <header>
          <div>
            <h2>{title}</h2>
            {subtitle && <div className="muted small">{subtitle}</div>}
          </div>
          {actions && <div className="row">{actions}</div>}
        </header>
      )}
      {props.children}
    </section>
  );
}
