import { Page } from "../ui";

export default function BuildPage() {
  return <Page title="Build" />;
}
