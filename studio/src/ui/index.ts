export { ActionDialog, refreshRuns } from "./ActionDialog";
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
  StateBadge,
  Ticked,
  TONES,
  type Tone,
} from "./states";
