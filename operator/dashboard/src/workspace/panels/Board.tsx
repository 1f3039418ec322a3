// The work that cursors have claimed, and what they have posted for each other.
import { CircleCheck, CircleDashed, StickyNote } from "lucide-preact";
import { useRef, useState } from "preact/hooks";
import { api, body } from "../../api/client.ts";
import type { Api } from "../../api/types.ts";
import { useQuery } from "../../state/query.ts";
import { count, moment } from "../../ui/format.ts";
import { LongText } from "../../ui/LongText.tsx";
import { Badge, Empty, Loaded, type Tone } from "../../ui/parts.tsx";
import { usePage } from "../context.ts";
import { CursorFilter } from "./CursorFilter.tsx";
import { Pager, usePages } from "./Pager.tsx";
import { useNames } from "./words.ts";

/** How many posts and topics a workspace keeps on its board. */
const KEPT_POSTS = 1000;
const KEPT_TOPICS = 10_000;
const PAGE_POSTS = 100;
const PAGE_CLAIMS = 20;
const KINDS: Record<Api["PostKind"], { label: string; tone: Tone }> = {
  claim: { label: "Claim", tone: "info" },
  finding: { label: "Finding", tone: "urgent" },
  note: { label: "Note", tone: "plain" },
  release: { label: "Given up", tone: "plain" },
  done: { label: "Done", tone: "good" },
};

/** A post never changes, so only new ones are fetched. */
function useBoard() {
  const { workspace, pulse } = usePage();
  const posts = useRef<Api["Post"][]>([]);
  const read = async () => {
    const params = { path: { id: workspace.id }, query: { since: posts.current.at(-1)?.id ?? 0 } };
    const board = await body(api.GET("/v1/workspaces/{id}/board", { params }));
    // A pod that has not been upgraded yet sends every post.
    const added = board.posts.filter(({ id }) => id > params.query.since);
    posts.current = [...posts.current, ...added].slice(-KEPT_POSTS);
    return { claims: board.claims, posts: posts.current };
  };
  return useQuery(read, pulse);
}

export function Board() {
  const query = useBoard();
  const [cursor, setCursor] = useState("");
  return (
    <Loaded query={query}>
      {({ claims, posts }) =>
        claims.length + posts.length === 0 ? (
          <Empty icon={StickyNote} title="The board is empty">
            Agents claim work here, and post what they find for each other.
          </Empty>
        ) : (
          <>
            <div class="narrowing row">
              <CursorFilter
                value={cursor}
                mentioned={[
                  ...claims.map(({ holder }) => holder),
                  ...posts.map(({ author }) => author),
                ]}
                pick={setCursor}
              />
            </div>
            <Claims claims={claims} cursor={cursor} />
            <Posts posts={posts} cursor={cursor} />
          </>
        )
      }
    </Loaded>
  );
}

function Claims({ claims, cursor }: { claims: Api["Claim"][]; cursor: string }) {
  const who = useNames();
  const pages = usePages<number>(cursor);
  const start = pages.start ?? 0;
  const end = start + PAGE_CLAIMS;
  const matching = claims
    .filter(({ holder }) => !cursor || holder === cursor)
    .sort((a, b) => Number(a.done) - Number(b.done) || naturally.compare(a.topic, b.topic));
  if (matching.length === 0) return null;
  return (
    <section class="stack tight" aria-label="Work">
      <h2>Work</h2>
      <ul class="list">
        {matching.slice(start, end).map(({ topic, holder, done }) => (
          <li key={topic}>
            <span
              class="mark"
              data-tone={done ? "good" : "info"}
              role="img"
              aria-label={done ? "Done" : "Claimed"}
            >
              {done ? <CircleCheck /> : <CircleDashed />}
            </span>
            <p class="grow">
              <LongText>{topic}</LongText>
            </p>
            <span class="muted small-print aside">
              <LongText lines={1}>{who(holder)}</LongText>
            </span>
          </li>
        ))}
      </ul>
      {claims.length >= KEPT_TOPICS && end >= matching.length && (
        <p class="muted small-print">
          The board lists {count(KEPT_TOPICS, "topic")}. Those finished longest ago make way.
        </p>
      )}
      <Pager
        of="work"
        pages={pages}
        next={end < matching.length ? end : undefined}
        position={`Page ${pages.number + 1} of ${Math.ceil(matching.length / PAGE_CLAIMS)}`}
      />
    </section>
  );
}

const naturally = new Intl.Collator([], { numeric: true });

function Posts({ posts, cursor }: { posts: Api["Post"][]; cursor: string }) {
  const who = useNames();
  const pages = usePages<number>(cursor);
  const start = pages.start ?? Infinity;
  const matching = posts
    .filter(({ id, author }) => id <= start && (!cursor || author === cursor))
    .reverse();
  const older = matching[PAGE_POSTS]?.id;
  return (
    <section class="stack tight" aria-label="Posts">
      <h2>Posts</h2>
      {matching.length === 0 ? (
        <p class="muted">No posts match.</p>
      ) : (
        <ul class="list">
          {matching.slice(0, PAGE_POSTS).map(({ id, kind, topic, text, author, time }) => (
            <li key={id}>
              <div class="grow stack snug">
                <div class="row">
                  <strong class="grow">
                    <LongText lines={2}>{topic}</LongText>
                  </strong>
                  <Badge tone={KINDS[kind].tone}>{KINDS[kind].label}</Badge>
                </div>
                {text && <LongText lines={6}>{text}</LongText>}
                <p class="muted small-print text">
                  <bdi>{who(author)}</bdi> · <time datetime={time}>{moment(time)}</time>
                </p>
              </div>
            </li>
          ))}
        </ul>
      )}
      {older === undefined && posts[0]?.id !== 1 && (
        <p class="muted small-print">
          The board keeps its last {count(KEPT_POSTS, "post")}. Older ones are gone.
        </p>
      )}
      <Pager of="posts" pages={pages} next={older} byAge />
    </section>
  );
}
