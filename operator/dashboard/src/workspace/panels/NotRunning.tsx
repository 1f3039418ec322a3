import { Moon } from "lucide-preact";
import { Empty } from "../../ui/parts.tsx";

export const NotRunning = () => (
  <Empty icon={Moon} title="Shown while it runs">
    This is kept with the workspace, and looking does not wake it.
  </Empty>
);
