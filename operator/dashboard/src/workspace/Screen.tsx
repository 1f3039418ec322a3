// The live view, or why there is none.
import { Hourglass, Maximize, Monitor, Moon, Snowflake, TriangleAlert } from "lucide-preact";
import { cannotStart, waking } from "../fleet/lifecycle.tsx";
import { isUnclaimed } from "../state/pools.ts";
import { Button, Spinner } from "../ui/Button.tsx";
import { sentence } from "../ui/format.ts";
import { Empty } from "../ui/parts.tsx";
import type { Handover } from "../viewer/protocol.ts";
import { Viewer } from "../viewer/Viewer.tsx";
import { usePage } from "./context.ts";
import { attempt } from "./takeover.ts";

const STATES = {
  deleting: { icon: Spinner, title: "Deleting…", text: "It goes once its pod has stopped." },
  created: {
    icon: Monitor,
    title: "Not started yet",
    text: "It starts at an agent's first call, and costs nothing until then.",
  },
  starting: { icon: Spinner, title: "Starting…", text: "Its pod is on the way." },
  unclaimed: {
    icon: Hourglass,
    title: "Waiting in its pool",
    text: "It is kept unused for the next cursor that claims one. Using it now would take it from the pool, so its screen appears once it is claimed.",
  },
  frozen: {
    icon: Snowflake,
    title: "Frozen",
    text: "Its programs are stopped, and keep their memory.",
  },
  suspending: { icon: Spinner, title: "Suspending…", text: "It is saving its tabs and logins." },
  suspended: {
    icon: Moon,
    title: "Suspended",
    text: "Its files, tabs and logins are kept. An agent's next call resumes it.",
  },
};

interface Props {
  hasControl: boolean;
  onHandover(handover: Handover | undefined): void;
}

export function Screen({ hasControl, onHandover }: Props) {
  const { workspace, followed, setFollowed } = usePage();
  const { id, status, problem, config } = workspace;
  if (workspace.deleting) return <Resting state={STATES.deleting} />;
  if (status !== "active" && status !== "idle") return <Resting state={STATES[status]} />;
  if (isUnclaimed(workspace)) return <Resting state={STATES.unclaimed} />;
  return (
    <>
      {problem && (
        <p class="notice text" data-tone="bad" role="status">
          {sentence(problem)}
        </p>
      )}
      <div class="screen" style={{ "--ratio": Number(config.width) / Number(config.height) }}>
        <Viewer
          workspace={id}
          wake={false}
          input={hasControl}
          taking={attempt.value?.workspace === id ? attempt.value.isReady : undefined}
          onHandover={onHandover}
          follow={followed}
          onFollow={setFollowed}
        >
          {document.fullscreenEnabled && (
            <button
              class="roomy"
              title="Full screen"
              aria-label="Full screen"
              onClick={(event) => toggleFullScreen(event.currentTarget)}
            >
              <Maximize />
            </button>
          )}
        </Viewer>
      </div>
    </>
  );
}

/** The whole stage, so that the agent's reason and the way to return control stay in sight. */
const toggleFullScreen = (inside: Element) =>
  document.fullscreenElement
    ? document.exitFullscreen()
    : inside.closest(".stage")?.requestFullscreen();

function Resting({
  state: { icon, title, text },
}: {
  state: (typeof STATES)[keyof typeof STATES];
}) {
  const { workspace, rights } = usePage();
  const wake = waking(workspace, rights);
  const action = wake && (
    <Button class="primary" icon={wake.icon} onClick={wake.run}>
      {wake.label}
    </Button>
  );
  const problem = workspace.problem && sentence(workspace.problem);
  const held =
    workspace.held &&
    !workspace.deleting &&
    `It is held, so calls are refused. To release it: kubectl scale workspace ${workspace.name} --namespace ${workspace.namespace} --replicas=1`;
  return (
    <div class="resting" role="status">
      {cannotStart(workspace) ? (
        <Empty icon={TriangleAlert} tone="bad" title="It cannot start" action={action}>
          {problem}
        </Empty>
      ) : (
        <Empty icon={icon} title={title} action={action}>
          {held || problem || text}
        </Empty>
      )}
    </div>
  );
}
