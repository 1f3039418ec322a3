// One workspace: its screen beside a panel. Reads are repeated after each event, and on a timer for what has none.
import { ArrowLeft, Link2, Lock, Plug, SearchX } from "lucide-preact";
import { useEffect, useMemo, useState } from "preact/hooks";
import { api, at, body, hasCode, items } from "../api/client.ts";
import type { Workspace } from "../api/types.ts";
import { hasPod, lifecycleChoices, Phase } from "../fleet/lifecycle.tsx";
import { ProfileLink } from "../fleet/naming.tsx";
import { fleet } from "../state/fleet.ts";
import { isUnclaimed, poolOf } from "../state/pools.ts";
import { useNow, useQuery } from "../state/query.ts";
import { fleetLink, poolLink } from "../state/route.ts";
import { type Rights, useRights } from "../state/session.ts";
import { Button } from "../ui/Button.tsx";
import { openDialog } from "../ui/Dialog.tsx";
import { count, explain } from "../ui/format.ts";
import { Menu } from "../ui/Menu.tsx";
import { Name } from "../ui/Name.tsx";
import { Contained, Empty, Failure, Loading } from "../ui/parts.tsx";
import type { Handover } from "../viewer/protocol.ts";
import { ConnectDialog } from "./ConnectDialog.tsx";
import { PageContext, useEvents } from "./context.ts";
import { Control, hasControl } from "./Control.tsx";
import { Panels } from "./Panels.tsx";
import { Screen } from "./Screen.tsx";
import { ShareDialog } from "./ShareDialog.tsx";
import { forgetAttempt } from "./takeover.ts";

const POLL_MS = 5000;
const ONLY_LOOK: Rights = { operate: false, administer: false };

export function WorkspacePage({ id }: { id: string }) {
  const listed = fleet.value?.find((workspace) => workspace.id === id);
  const [running, setRunning] = useState(false);
  const [events, now] = [useEvents(id, running), useNow(POLL_MS)];
  const pulse = useMemo(() => ({}), [listed, events, now]);
  const { data: workspace = listed, error } = useQuery(
    () => body(api.GET("/v1/workspaces/{id}", at(id))),
    pulse,
  );
  const cursors = useQuery(
    () => items(api.GET("/v1/cursors", { params: { query: { workspace: id } } })),
    pulse,
  );
  const granted = useRights({ workspace: id }, now);
  const [followed, setFollowed] = useState<string>();
  const [lastHandover, setHandover] = useState<Handover>();
  const hasScreen = workspace?.status === "active" || workspace?.status === "idle";
  const handover = hasScreen ? lastHandover : undefined;
  useEffect(() => forgetAttempt, []);
  useEffect(() => setRunning(workspace !== undefined && hasPod(workspace)), [workspace]);

  if (hasCode(error, "not_found") || hasCode(error, "forbidden")) return <Missing error={error} />;
  if (!workspace)
    return <main class="centred">{error ? <Failure error={error} /> : <Loading />}</main>;
  // Any change to an unclaimed member would take it from its pool, so its page offers none.
  const rights = isUnclaimed(workspace) ? ONLY_LOOK : granted;
  return (
    <PageContext.Provider
      value={{ workspace, rights, cursors, events, pulse, followed, setFollowed }}
    >
      <main class="workspace" data-controlling={hasControl(handover)}>
        <Heading workspace={workspace} rights={granted} />
        <section class="stage" aria-label="Screen">
          <Contained>
            {!isUnclaimed(workspace) && <Control handover={handover} />}
            <Screen hasControl={hasControl(handover)} onHandover={setHandover} />
          </Contained>
        </section>
        <Panels />
      </main>
    </PageContext.Provider>
  );
}

function Missing({ error }: { error: unknown }) {
  const [icon, title] = hasCode(error, "forbidden")
    ? [Lock, "You may not see this workspace"]
    : [SearchX, "This workspace does not exist"];
  return (
    <main class="centred">
      <Empty
        icon={icon}
        title={title}
        action={
          <a class="button" href="#/">
            All workspaces
          </a>
        }
      >
        {explain(error)}
      </Empty>
    </main>
  );
}

function Facts({ workspace }: { workspace: Workspace }) {
  const { namespace, config, viewers } = workspace;
  const pool = poolOf(workspace);
  const facts = [
    namespace,
    config.profile && <ProfileLink namespace={namespace ?? ""} name={config.profile} />,
    pool && <a href={poolLink(pool)}>pool {workspace.pool}</a>,
    `${config.width}×${config.height}`,
    viewers > 0 && count(viewers, "viewer"),
  ];
  return (
    <p class="muted small-print facts">
      {facts.filter(Boolean).map((fact, index) => [index > 0 && " · ", fact])}
    </p>
  );
}

function Heading({ workspace, rights }: { workspace: Workspace; rights: Rights }) {
  const { name } = workspace;
  const mayBeUsed = !isUnclaimed(workspace);
  return (
    <div class="heading row">
      <a class="button quiet square" href={fleetLink()} aria-label="All workspaces">
        <ArrowLeft />
      </a>
      <div class="grow">
        <div class="row">
          <h1>
            <Name>{name}</Name>
          </h1>
          <Phase workspace={workspace} />
        </div>
        <Facts workspace={workspace} />
      </div>
      {mayBeUsed && (
        <Button
          class="folding"
          icon={Link2}
          onClick={() => openDialog(<ShareDialog workspace={workspace} rights={rights} />)}
        >
          Share
        </Button>
      )}
      {mayBeUsed && rights.operate && !workspace.held && !workspace.deleting && (
        <Button
          class="folding"
          icon={Plug}
          onClick={() => openDialog(<ConnectDialog workspace={workspace} />)}
        >
          Connect an agent
        </Button>
      )}
      <Menu label={`Actions for ${name}`} choices={lifecycleChoices(workspace, rights)} />
    </div>
  );
}
