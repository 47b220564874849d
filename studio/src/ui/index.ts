export { Button, Field, Segments } from "./controls";
export { Dialog } from "./Dialog";
export { Card, Page } from "./layout";
export {
  Badge,
  Empty,
  ErrorNotice,
  Loaded,
  Loading,
  Notice,
  StatusBadge,
  Ticked,
  type Tone,
} from "./states";
