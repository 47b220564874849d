import { Page } from "../ui";

export default function RunPage() {
  return <Page title="Run" />;
}
