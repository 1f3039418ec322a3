// The dialogs that act on a workspace as a whole. They are fetched together, when the first is needed.
export { CreateDialog } from "./CreateDialog.tsx";
export { DeleteDialog } from "./DeleteDialog.tsx";
export { ForkDialog } from "./ForkDialog.tsx";
export { SuspendDialog } from "./SuspendDialog.tsx";
