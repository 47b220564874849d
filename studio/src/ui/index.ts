export { ActionDialog } from "./ActionDialog";
export { Button, Field, Segments, Tick } from "./controls";
export { Dialog } from "./Dialog";
export { Card, Page } from "./layout";
export {
  Badge,
  Empty,
  ErrorNotice,
  Loaded,
  Loading,
  Notice,
  RunBadge,
  StatusBadge,
  Ticked,
  type Tone,
} from "./states";
