// The page behind a share link. Its options are in the fragment, which browsers keep out of requests and referrers.
import { render } from "preact";
import { TRANSPORTS } from "./live-view.ts";
import "./page.css";
import { isWellFormed } from "./token.ts";
import { Viewer } from "./Viewer.tsx";

function Page() {
  const link = new URLSearchParams(location.hash.slice(1));
  const workspace = link.get("workspace");
  const token = link.get("token") ?? undefined;
  if (!workspace || (token !== undefined && !isWellFormed(token))) {
    return (
      <p role="alert">
        This link is incomplete or damaged. Copy it again, or ask whoever shared it for a new one.
      </p>
    );
  }
  document.title = `${workspace} · Agora`;
  return (
    <Viewer
      // Another link starts on a new canvas, so that it never shows the last one's picture.
      key={`${workspace} ${token}`}
      workspace={workspace}
      token={token}
      follow={link.get("follow") ?? undefined}
      observe={link.get("mode") === "observation"}
      transport={TRANSPORTS.find((transport) => transport === link.get("transport"))}
    />
  );
}

const show = () => render(<Page />, document.body);
addEventListener("hashchange", show);
show();
