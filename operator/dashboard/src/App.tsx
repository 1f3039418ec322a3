// Chooses between sign-in and the pages, and frames them.
import { Bell, ChevronDown, LogOut, WifiOff } from "lucide-preact";
import { useEffect } from "preact/hooks";
import { unauthorized } from "./api/client.ts";
import type { Me } from "./api/types.ts";
import { FleetPage } from "./fleet/FleetPage.tsx";
import { SignIn } from "./SignIn.tsx";
import { disconnected, followFleet, queue } from "./state/fleet.ts";
import { useNow, useQuery } from "./state/query.ts";
import { fleetLink, route } from "./state/route.ts";
import { identify, me } from "./state/session.ts";
import { signOut } from "./state/sign-out.ts";
import { closeDialog, Dialogs } from "./ui/Dialog.tsx";
import { person } from "./ui/format.ts";
import { LazyPage } from "./ui/lazy.tsx";
import { Menu } from "./ui/Menu.tsx";
import { Name } from "./ui/Name.tsx";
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
  const { workspace, page } = route.value;
  useEffect(followFleet, []);
  useEffect(() => closeDialog, [workspace, page]);
  return (
    <>
      <TopBar caller={caller} workspace={workspace} />
      {disconnected.value && (
        <p class="offline" data-tone="urgent" role="alert">
          <WifiOff />
          Disconnected. What you see may be out of date. Reconnecting…
        </p>
      )}
      <Contained key={workspace ?? page}>
        <Page />
      </Contained>
      <Dialogs />
      <Toasts />
    </>
  );
}

const loadStoredDataPage = async () => (await import("./fleet/StoredDataPage.tsx")).StoredDataPage;

function Page() {
  const { workspace, page } = route.value;
  if (workspace) return <WorkspacePage id={workspace} />;
  return page === "data" ? <LazyPage load={loadStoredDataPage} /> : <FleetPage />;
}

function TopBar({ caller, workspace }: { caller: Me; workspace: string | undefined }) {
  const name = caller.kind === "user" ? person(caller.name) : "admin";
  const waiting = queue.value.length;
  const elsewhere = queue.value.filter((entry) => entry.workspace.id !== workspace).length;
  const subject = workspace ?? (route.value.page ? "Stored data" : "Workspaces");
  useEffect(() => {
    document.title = `${waiting > 0 ? `(${waiting}) ` : ""}${subject} · Agora`;
  }, [waiting, subject]);
  return (
    <header class="top row">
      <a class="brand row" href="#/">
        <Logo />
        Agora
      </a>
      <span class="grow" />
      {(workspace || route.value.page) && elsewhere > 0 && (
        <a class="pill" data-tone="urgent" href={fleetLink()}>
          <Bell />
          {elsewhere} waiting elsewhere
        </a>
      )}
      <Menu
        label={`Signed in as ${name}`}
        choices={[{ label: "Sign out", icon: LogOut, run: signOut }]}
      >
        <span class="avatar" data-initial={name.charAt(0)} />
        <span class="clip roomy">
          <Name>{name}</Name>
        </span>
        <ChevronDown />
      </Menu>
    </header>
  );
}
