import { CircleCheck, CircleDashed, StickyNote } from "lucide-preact";
import { api, at, body } from "../../api/client.ts";
import type { Api } from "../../api/types.ts";
import { useQuery } from "../../state/query.ts";
import { words } from "../../ui/format.ts";
import { Ago, Badge, Empty, Loaded, type Tone } from "../../ui/parts.tsx";
import { useCursorNames, usePage } from "../context.ts";

const SHOWN = 200;
const TONES: Record<Api["PostKind"], Tone> = {
  claim: "info",
  finding: "urgent",
  note: "plain",
  release: "plain",
  done: "good",
};

export function Board() {
  const { workspace, pulse } = usePage();
  const query = useQuery(() => body(api.GET("/v1/workspaces/{id}/board", at(workspace.id))), pulse);
  return (
    <Loaded query={query}>
      {({ claims, posts }) =>
        claims.length + posts.length === 0 ? (
          <Empty icon={StickyNote} title="The board is empty">
            Agents claim work here, and post what they find for each other.
          </Empty>
        ) : (
          <>
            {claims.length > 0 && <Claims claims={claims} />}
            <Posts posts={posts} />
          </>
        )
      }
    </Loaded>
  );
}

function Claims({ claims }: { claims: Api["Claim"][] }) {
  const nameOf = useCursorNames();
  return (
    <>
      <h2>Work</h2>
      <ul class="list">
        {claims
          .toSorted((a, b) => Number(a.done) - Number(b.done))
          .slice(0, SHOWN)
          .map(({ topic, holder, done }) => (
            <li key={topic}>
              <span
                class="mark"
                data-tone={done ? "good" : "info"}
                role="img"
                aria-label={done ? "Done" : "Claimed"}
              >
                {done ? <CircleCheck /> : <CircleDashed />}
              </span>
              <p class="text grow">{topic}</p>
              <span class="muted small-print clip aside">{nameOf(holder)}</span>
            </li>
          ))}
      </ul>
    </>
  );
}

function Posts({ posts }: { posts: Api["Post"][] }) {
  const nameOf = useCursorNames();
  return (
    <>
      <h2>Posts</h2>
      <ul class="list">
        {posts
          .slice(-SHOWN)
          .reverse()
          .map(({ id, kind, topic, text, author, time }) => (
            <li key={id}>
              <div class="grow stack snug">
                <div class="row">
                  <strong class="clip grow">{topic}</strong>
                  <Badge tone={TONES[kind]}>{words(kind)}</Badge>
                </div>
                {text && <p class="text">{text}</p>}
                <p class="muted small-print text">
                  {nameOf(author)} · <Ago time={time} />
                </p>
              </div>
            </li>
          ))}
      </ul>
    </>
  );
}
