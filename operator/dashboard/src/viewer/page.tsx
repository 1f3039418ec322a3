// The page behind a share link. Its options are in the fragment, which browsers keep out of requests and referrers.
import { render } from "preact";
import { TRANSPORTS } from "./live-view.ts";
import "./page.css";
import { Viewer } from "./Viewer.tsx";

function Page() {
  const link = new URLSearchParams(location.hash.slice(1));
  const workspace = link.get("workspace");
  if (!workspace) return <p role="alert">This link names no workspace. Get a new one with “agora open”.</p>;
  document.title = `${workspace} · Agora`;
  return (
    <Viewer
      workspace={workspace}
      token={link.get("token") ?? undefined}
      follow={link.get("follow") ?? undefined}
      observe={link.get("mode") === "observation"}
      transport={TRANSPORTS.find((transport) => transport === link.get("transport"))}
    />
  );
}

const show = () => render(<Page />, document.body);
addEventListener("hashchange", show);
show();
