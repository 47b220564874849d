import { Page } from "../ui";

export default function ReviewPage() {
  return <Page title="Review" />;
}
