// The tabs beside the screen. Only the one in sight reads anything.
import {
  Activity,
  AppWindow,
  Folder,
  History,
  MessageSquare,
  Moon,
  MousePointer2,
  Network,
  Repeat,
  StickyNote,
} from "lucide-preact";
import { AgentPanel } from "../agent/AgentPanel.tsx";
import { AutonomyPanel } from "../agent/AutonomyPanel.tsx";
import { hasPod } from "../fleet/lifecycle.tsx";
import { route, setQuery } from "../state/route.ts";
import { moveFocus } from "../ui/Menu.tsx";
import { Contained, Empty } from "../ui/parts.tsx";
import { usePage } from "./context.ts";
import { NetworkPanel } from "./network/NetworkPanel.tsx";
import { Board } from "./panels/Board.tsx";
import { Checkpoints } from "./panels/Checkpoints.tsx";
import { Cursors } from "./panels/Cursors.tsx";
import { Events } from "./panels/Events.tsx";
import { Files } from "./panels/Files.tsx";
import { Tabs } from "./panels/Tabs.tsx";

const CURSORS = { id: "cursors", label: "Cursors", icon: MousePointer2, Panel: Cursors };
const NETWORK = { id: "network", label: "Network", icon: Network, Panel: NetworkPanel };
const PANELS = [
  CURSORS,
  { id: "agent", label: "Agent", icon: MessageSquare, Panel: AgentPanel },
  { id: "autonomy", label: "Autonomy", icon: Repeat, Panel: AutonomyPanel },
  { id: "board", label: "Board", icon: StickyNote, Panel: Board },
  { id: "events", label: "Events", icon: Activity, Panel: Events },
  { id: "tabs", label: "Tabs", icon: AppWindow, Panel: Tabs },
  { id: "files", label: "Files", icon: Folder, Panel: Files },
  { id: "checkpoints", label: "Checkpoints", icon: History, Panel: Checkpoints },
  NETWORK,
];
/** The gateway answers for these itself, so they have something to show while there is no pod. */
const WITHOUT_POD = [CURSORS, NETWORK];

export function Panels() {
  const { workspace, rights } = usePage();
  const offered = PANELS.filter(({ id }) => id !== "files" || rights.operate);
  const shown = offered.find(({ id }) => id === route.value.query.get("tab")) ?? CURSORS;
  const agentWaits = workspace.needs_you.some(({ kind }) => kind !== "human_request");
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
            {label}
            {id === "agent" && agentWaits && (
              <span class="waits" role="img" aria-label="needs you" />
            )}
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
          {WITHOUT_POD.includes(shown) || hasPod(workspace) ? (
            <shown.Panel />
          ) : (
            <Empty icon={Moon} title="Shown while it runs">
              This is kept with the workspace, and looking does not wake it.
            </Empty>
          )}
        </Contained>
      </div>
    </section>
  );
}
