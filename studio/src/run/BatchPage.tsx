import { Page } from "../ui";

export default function BatchPage() {
  return <Page title="Batch" />;
}
