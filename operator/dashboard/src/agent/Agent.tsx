// The Agent panel: the current session, the picker with the history, or an earlier session's transcript.
import { ArrowLeft } from "lucide-preact";
import { useState } from "preact/hooks";
import { api, at, body } from "../api/client.ts";
import type { Api } from "../api/types.ts";
import { useQuery } from "../state/query.ts";
import { Button } from "../ui/Button.tsx";
import { Loaded } from "../ui/parts.tsx";
import { usePage } from "../workspace/context.ts";
import { useFeed } from "./feed.ts";
import { History } from "./History.tsx";
import { PastSession } from "./PastSession.tsx";
import { Picker } from "./Picker.tsx";
import { Session } from "./Session.tsx";
import type { Overview } from "./sessions.tsx";

type Place = "session" | "picker" | Api["SavedSession"];

async function readOverview(id: string): Promise<Overview> {
  const [overview, loop] = await Promise.all([
    body(api.GET("/v1/workspaces/{id}/agent", at(id))),
    body(api.GET("/v1/workspaces/{id}/agent/loop", at(id))),
  ]);
  return { ...overview, isReserved: Boolean(loop.task) };
}

export function Agent() {
  const { workspace, pulse } = usePage();
  const [place, setPlace] = useState<Place>("session");
  const [changes, setChanges] = useState(0);
  const query = useQuery(() => readOverview(workspace.id), pulse, changes);
  const feed = useFeed(workspace.id, query.data?.session, () => setChanges((n) => n + 1));
  const toSession = () => setPlace("session");
  const toPicker = () => setPlace("picker");
  const show = (overview: Overview) => {
    const { session } = overview;
    if (typeof place === "object") {
      return <PastSession overview={overview} saved={place} back={toPicker} opened={toSession} />;
    }
    if (session && place === "session") {
      return <Session overview={overview} session={session} feed={feed} pick={toPicker} />;
    }
    return (
      <>
        {session && (
          <div>
            <Button class="quiet small" icon={ArrowLeft} onClick={toSession}>
              Back to the session
            </Button>
          </div>
        )}
        <Picker overview={overview} opened={toSession} />
        <History overview={overview} read={setPlace} opened={toSession} />
      </>
    );
  };
  return <Loaded query={query}>{show}</Loaded>;
}
