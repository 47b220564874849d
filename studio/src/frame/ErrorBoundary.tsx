import { TriangleAlert } from "lucide-react";
import { Component, type ReactNode } from "react";
import { Button, Empty } from "../ui";

type Props = { children: ReactNode /** A change of this clears the error. */; place?: string };
type State = { error?: unknown; place?: string };

export class ErrorBoundary extends Component<Props, State> {
  state: State = {};

  static getDerivedStateFromError(error: unknown): State {
    return { error };
  }

  static getDerivedStateFromProps({ place }: Props, state: State): State | null {
    return place === state.place ? null : { error: undefined, place };
  }

  render() {
    if (this.state.error === undefined) return this.props.children;
    const reload = <Button onClick={() => location.reload()}>Reload</Button>;
    return (
      <div role="alert">
        <Empty icon={TriangleAlert} title="This page could not be shown" action={reload}>
          Your runs are not affected. If Lattice was just upgraded or restarted, reloading will fix
          it.
          <br />
          <code>{String(this.state.error)}</code>
        </Empty>
      </div>
    );
  }
}
