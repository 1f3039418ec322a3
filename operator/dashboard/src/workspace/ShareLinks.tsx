// A workspace's live share links, each of which its maker or an operator can revoke.
import { Eye, MousePointer2 } from "lucide-preact";
import { useRef, useState } from "preact/hooks";
import { api, at, hasCode, items } from "../api/client.ts";
import type { Api } from "../api/types.ts";
import { useNow, useQuery } from "../state/query.ts";
import { isMe, type Rights } from "../state/session.ts";
import { act, Button } from "../ui/Button.tsx";
import { moment, person } from "../ui/format.ts";
import { Ago, Badge, Loaded } from "../ui/parts.tsx";

const POLL_MS = 5000;

type Link = Api["ShareLink"];

interface Props {
  workspace: string;
  rights: Rights;
  /** The id of the link that the person has just made. */
  newest: string | undefined;
  revoked(id: string): void;
}

export function ShareLinks({ workspace, rights, newest, revoked }: Props) {
  const query = useQuery(
    () => items(api.GET("/v1/viewer-tokens", { params: { query: { workspace } } })),
    useNow(POLL_MS),
  );
  const [problem, setProblem] = useState<string>();
  // A link that ends keeps its row until the dialog closes, so that no other link's button moves under the pointer.
  const seen = useRef(new Map<string, Link>()).current;
  for (const link of query.data ?? []) seen.set(link.id, link);

  const revoke = async (id: string) => {
    setProblem(undefined);
    await api.DELETE("/v1/viewer-tokens/{id}", at(id)).catch((error) => {
      // A link that has ended meanwhile is what the person wanted.
      if (!hasCode(error, "not_found")) throw error;
    });
    revoked(id);
  };
  const actionFor = (link: Link, live: Link[]) => {
    if (!live.some(({ id }) => id === link.id)) return <Badge tone="plain">Ended</Badge>;
    if (!rights.operate && !isMe({ kind: "human", name: link.created_by })) return null;
    return (
      <Button class="small" onClick={() => act(() => revoke(link.id), setProblem)}>
        Revoke
      </Button>
    );
  };
  return (
    <section class="share-links" aria-label="Live links">
      <h3>Live links</h3>
      <Loaded query={query}>
        {(live) =>
          seen.size === 0 ? (
            <p class="muted">There are none.</p>
          ) : (
            <ul class="list">
              {[...seen.values()].map((link) => (
                <li key={link.id}>
                  <Facts link={link} isNew={link.id === newest} />
                  {actionFor(link, live)}
                </li>
              ))}
            </ul>
          )
        }
      </Loaded>
      {problem && (
        <p class="notice text" data-tone="bad" role="alert">
          The link was not revoked. {problem}
        </p>
      )}
    </section>
  );
}

function Facts({
  link: { control, created_by, created_at, expires_at },
  isNew,
}: {
  link: Link;
  isNew: boolean;
}) {
  return (
    <>
      <span class="mark">{control ? <MousePointer2 /> : <Eye />}</span>
      <div class="grow">
        <p>
          <strong>{control ? "Can control" : "Can watch"}</strong>
          {isNew && <span class="muted"> · the link above</span>}
        </p>
        <p class="muted small-print text">
          Made by{" "}
          <bdi title={created_by}>{created_by === "admin" ? "the admin" : person(created_by)}</bdi>,{" "}
          <Ago time={created_at} />
        </p>
        <p class="muted small-print">
          Until <time datetime={expires_at}>{moment(expires_at)}</time>
        </p>
      </div>
    </>
  );
}
