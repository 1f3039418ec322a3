// The tabs beside the screen. Only the one in sight reads anything.
import {
  Activity,
  AppWindow,
  Folder,
  History,
  KeyRound,
  MessageSquare,
  MousePointer2,
  Network,
  Repeat,
  StickyNote,
} from "lucide-preact";
import { hasPod } from "../fleet/lifecycle.tsx";
import { route, setQuery } from "../state/route.ts";
import { moveFocus } from "../ui/Menu.tsx";
import { Contained } from "../ui/parts.tsx";
import { usePage } from "./context.ts";
import { Cursors } from "./panels/Cursors.tsx";
import { isIn, uploadsTo } from "./panels/files/uploads.ts";
import { lazy } from "./panels/Lazy.tsx";
import { NotRunning } from "./panels/NotRunning.tsx";

const AgentPanel = lazy(async () => (await import("../agent/AgentPanel.tsx")).AgentPanel);
const AutonomyPanel = lazy(async () => (await import("../agent/AutonomyPanel.tsx")).AutonomyPanel);
const Board = lazy(async () => (await import("./panels/Board.tsx")).Board);
const Events = lazy(async () => (await import("./panels/Events.tsx")).Events);
const Tabs = lazy(async () => (await import("./panels/Tabs.tsx")).Tabs);
const Files = lazy(async () => (await import("./panels/Files.tsx")).Files);
const Checkpoints = lazy(async () => (await import("./panels/Checkpoints.tsx")).Checkpoints);
const NetworkPanel = lazy(async () => (await import("./network/NetworkPanel.tsx")).NetworkPanel);
const CredentialsPanel = lazy(
  async () => (await import("./credentials/CredentialsPanel.tsx")).CredentialsPanel,
);

const CURSORS = { id: "cursors", label: "Cursors", icon: MousePointer2, Panel: Cursors };
const FILES = { id: "files", label: "Files", icon: Folder, Panel: Files };
const NETWORK = { id: "network", label: "Network", icon: Network, Panel: NetworkPanel };
const CREDENTIALS = {
  id: "credentials",
  label: "Credentials",
  icon: KeyRound,
  Panel: CredentialsPanel,
};
const PANELS = [
  CURSORS,
  { id: "agent", label: "Agent", icon: MessageSquare, Panel: AgentPanel },
  { id: "autonomy", label: "Autonomy", icon: Repeat, Panel: AutonomyPanel },
  { id: "board", label: "Board", icon: StickyNote, Panel: Board },
  { id: "events", label: "Events", icon: Activity, Panel: Events },
  { id: "tabs", label: "Tabs", icon: AppWindow, Panel: Tabs },
  FILES,
  { id: "checkpoints", label: "Checkpoints", icon: History, Panel: Checkpoints },
  NETWORK,
  CREDENTIALS,
];
/** These have something to show while there is no pod: what the gateway knows, or how uploads ended. */
const WITHOUT_POD = [CURSORS, FILES, NETWORK, CREDENTIALS];

export function Panels() {
  const { workspace, rights } = usePage();
  const offered = PANELS.filter(({ id }) => id !== "files" || rights.operate);
  const shown = offered.find(({ id }) => id === route.value.query.get("tab")) ?? CURSORS;
  const needsYou: Record<string, boolean> = {
    agent: workspace.needs_you.some(({ kind }) => kind !== "human_request"),
    files: uploadsTo(workspace.id).some((upload) => isIn(upload, "asking", "failed")),
  };
  return (
    <section class="panels" aria-label="Details" data-tab={shown.id}>
      <div
        class="rail"
        role="tablist"
        aria-label="Details"
        onKeyDown={(event) => moveFocus(event)?.click()}
      >
        {offered.map(({ id, label, icon: Icon }) => (
          <button
            key={id}
            id={`tab-${id}`}
            role="tab"
            aria-selected={id === shown.id}
            aria-controls="panel"
            tabindex={id === shown.id ? 0 : -1}
            onClick={() => setQuery({ tab: id })}
          >
            <Icon />
            <span class="name-of-tab">{label}</span>
            {needsYou[id] && <span class="waits" role="img" aria-label="needs you" />}
          </button>
        ))}
      </div>
      <div
        key={shown.id}
        id="panel"
        class="panel"
        role="tabpanel"
        aria-labelledby={`tab-${shown.id}`}
        tabindex={0}
      >
        <Contained>
          {WITHOUT_POD.includes(shown) || hasPod(workspace) ? <shown.Panel /> : <NotRunning />}
        </Contained>
      </div>
    </section>
  );
}
