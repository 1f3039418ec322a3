// Chooses between sign-in and the two pages, and frames them.
import { Bell, ChevronDown, LogOut, WifiOff } from "lucide-preact";
import { useEffect } from "preact/hooks";
import { unauthorized } from "./api/client.ts";
import type { Me } from "./api/types.ts";
import { FleetPage } from "./fleet/FleetPage.tsx";
import { SignIn } from "./SignIn.tsx";
import { disconnected, followFleet, queue } from "./state/fleet.ts";
import { useNow, useQuery } from "./state/query.ts";
import { route } from "./state/route.ts";
import { identify, me, signOut } from "./state/session.ts";
import { closeDialog, Dialogs } from "./ui/Dialog.tsx";
import { person } from "./ui/format.ts";
import { Menu } from "./ui/Menu.tsx";
import { Contained, Failure, Loading, Logo } from "./ui/parts.tsx";
import { Toasts } from "./ui/Toasts.tsx";
import { WorkspacePage } from "./workspace/WorkspacePage.tsx";

export function App() {
  if (unauthorized.value) return <SignIn expired={me.value !== undefined} />;
  return me.value ? <Shell caller={me.value} /> : <Identifying />;
}

function Identifying() {
  const { error } = useQuery(identify, useNow(5000));
  return (
    <main class="centred">
      {error ? <Failure title="Agora is not answering" error={error} /> : <Loading />}
    </main>
  );
}

function Shell({ caller }: { caller: Me }) {
  const { workspace } = route.value;
  useEffect(followFleet, []);
  useEffect(() => closeDialog, [workspace]);
  return (
    <>
      <TopBar caller={caller} workspace={workspace} />
      {disconnected.value && (
        <p class="offline" data-tone="urgent" role="alert">
          <WifiOff />
          Disconnected. What you see may be out of date. Reconnecting…
        </p>
      )}
      <Contained key={workspace}>
        {workspace ? <WorkspacePage id={workspace} /> : <FleetPage />}
      </Contained>
      <Dialogs />
      <Toasts />
    </>
  );
}

function TopBar({ caller, workspace }: { caller: Me; workspace: string | undefined }) {
  const name = caller.kind === "user" ? person(caller.name) : "admin";
  const waiting = queue.value.length;
  const elsewhere = queue.value.filter((entry) => entry.workspace.id !== workspace).length;
  useEffect(() => {
    document.title = `${waiting > 0 ? `(${waiting}) ` : ""}${workspace ?? "Workspaces"} · Agora`;
  }, [waiting, workspace]);
  return (
    <header class="top row">
      <a class="brand row" href="#/">
        <Logo />
        Agora
      </a>
      <span class="grow" />
      {workspace && elsewhere > 0 && (
        <a class="pill" data-tone="urgent" href="#/">
          <Bell />
          {elsewhere} waiting elsewhere
        </a>
      )}
      <Menu
        label={`Signed in as ${name}`}
        choices={[{ label: "Sign out", icon: LogOut, run: signOut }]}
      >
        <span class="avatar" data-initial={name.charAt(0)} />
        <span class="clip roomy">{name}</span>
        <ChevronDown />
      </Menu>
    </header>
  );
}
