// The pools, above the workspaces: whether the next claim will find a member waiting, and if not, why.
import { useState } from "preact/hooks";
import { hasCode } from "../api/client.ts";
import type { Pool } from "../api/types.ts";
import type { Query } from "../state/query.ts";
import { poolLink } from "../state/route.ts";
import { Button } from "../ui/Button.tsx";
import { explain, sentence } from "../ui/format.ts";
import { LongText } from "../ui/LongText.tsx";
import { Badge } from "../ui/parts.tsx";
import { ProfileLink } from "./naming.tsx";

const FIRST_SHOWN = 4;
const STEP = 50;

const isFull = ({ claimed, max }: Pool) => claimed >= max;
const isInTrouble = (pool: Pool) => Boolean(pool.problem) || isFull(pool);

const troubleFirst = (a: Pool, b: Pool) =>
  Number(isInTrouble(b)) - Number(isInTrouble(a)) || a.id.localeCompare(b.id);

/** It shows nothing to someone who has no pools. A `chosen` one stands alone, so that its members follow it at once. */
export function Pools({
  query: { data, error },
  chosen,
}: {
  query: Query<Pool[]>;
  chosen: string;
}) {
  const [limit, setLimit] = useState(FIRST_SHOWN);
  const pools = (data ?? []).filter(({ id }) => !chosen || id === chosen);
  const isUnknown = !data && Boolean(error) && !hasCode(error, "forbidden");
  if (pools.length === 0 && !isUnknown) return null;
  const shown = pools.toSorted(troubleFirst).slice(0, limit);
  const more = pools.length - shown.length;
  const moreInTrouble = pools.filter(isInTrouble).length - shown.filter(isInTrouble).length;
  return (
    <section class="stack tight" aria-label="Pools">
      <h2>Pools</h2>
      {Boolean(error) && (
        <p class="notice text" data-tone="urgent" role="status">
          {isUnknown ? "They could not be listed." : "This may be out of date."} {explain(error)}
        </p>
      )}
      {shown.length > 0 && (
        <ul class="card pools">
          {shown.map((pool) => (
            <Row key={pool.id} pool={pool} />
          ))}
        </ul>
      )}
      {more > 0 && (
        <Button class="quiet" onClick={() => setLimit(limit + STEP)}>
          Show more ({more}
          {moreInTrouble > 0 && `, of which ${moreInTrouble} cannot start or are full`})
        </Button>
      )}
    </section>
  );
}

function Row({ pool }: { pool: Pool }) {
  const { id, name, namespace, profile, problem } = pool;
  return (
    <li>
      <div>
        <div class="row wrap">
          <a class="name text" href={poolLink(id)} title="List its members">
            {name}
          </a>
          <State pool={pool} />
        </div>
        <p class="muted small-print text">
          {namespace} · at most {pool.max}
          {profile && " · "}
          {profile && <ProfileLink namespace={namespace} name={profile} />}
        </p>
      </div>
      <dl>
        <Figure name="Waiting" about="Members that are ready for a claim" value={pool.waiting}>
          {` of ${pool.replicas}`}
        </Figure>
        <Figure name="Starting" about="Members that are not ready yet" value={pool.starting} />
        <Figure name="Claimed" about="Members that have been handed out" value={pool.claimed} />
        <Figure
          name="Missed"
          about="Claims that found no member waiting, since the pool was made"
          value={pool.missed}
        />
      </dl>
      {problem && (
        <p class="notice" data-tone="bad">
          <LongText>{sentence(problem)}</LongText>
        </p>
      )}
      {isFull(pool) && (
        <p class="notice" data-tone="urgent">
          Every member that it may have is claimed. No new claim gets one until a member goes, or
          the pool's <code>max</code> is raised.
        </p>
      )}
    </li>
  );
}

function State({ pool }: { pool: Pool }) {
  if (pool.problem) return <Badge tone="bad">Cannot start</Badge>;
  if (isFull(pool)) return <Badge tone="urgent">Full</Badge>;
  if (pool.waiting > 0) return <Badge tone="good">Ready</Badge>;
  if (pool.replicas === 0) return <Badge tone="plain">On demand</Badge>;
  if (pool.starting === 0) return <Badge tone="urgent">Empty</Badge>;
  return (
    <Badge tone="info" busy>
      Filling
    </Badge>
  );
}

interface FigureProps {
  name: string;
  about: string;
  value: number;
  children?: string;
}

function Figure({ name, about, value, children }: FigureProps) {
  return (
    <div title={about}>
      <dt class="muted small-print">{name}</dt>
      <dd>
        <strong>{value.toLocaleString("en")}</strong>
        {children && <span class="muted">{children}</span>}
      </dd>
    </div>
  );
}
