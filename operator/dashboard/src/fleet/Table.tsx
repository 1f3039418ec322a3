// The workspaces that match, a page at a time. Only that page's rows are ever in the document.
import { ChevronLeft, ChevronRight } from "lucide-preact";
import type { Api, Workspace } from "../api/types.ts";
import { isUnclaimed } from "../state/pools.ts";
import { route, setQuery, workspaceLink } from "../state/route.ts";
import { isMe, useRights } from "../state/session.ts";
import { Button } from "../ui/Button.tsx";
import { actorName, count, sentence } from "../ui/format.ts";
import { Menu } from "../ui/Menu.tsx";
import { Name } from "../ui/Name.tsx";
import { Ago, Badge } from "../ui/parts.tsx";
import { lifecycleChoices, Phase } from "./lifecycle.tsx";

const PAGE = 50;

/** The address counts pages from 1, and leaves the first out. */
const setPage = (index: number) => setQuery({ page: index > 0 ? String(index + 1) : "" });

export function Table({ found }: { found: Workspace[] }) {
  const wanted = (Number.parseInt(route.value.query.get("page") ?? "") || 1) - 1;
  const last = Math.ceil(found.length / PAGE) - 1;
  const page = Math.max(0, Math.min(wanted, last));
  const rows = found.slice(page * PAGE, (page + 1) * PAGE);
  return (
    <>
      <div class="card">
        <table class="workspaces">
          <thead>
            <tr>
              <th>Name</th>
              <th class="roomy">Namespace</th>
              <th class="phase">Phase</th>
              <th class="roomy number">Cursors</th>
              <th class="roomy number">Viewers</th>
              <th class="roomy age">Created</th>
              <th class="actions">
                <span class="unseen">Actions</span>
              </th>
            </tr>
          </thead>
          <tbody>
            {rows.map((workspace) => (
              <Row key={workspace.id} workspace={workspace} />
            ))}
          </tbody>
        </table>
      </div>
      {last > 0 && (
        <nav class="row" aria-label="Pages">
          <p class="muted grow" role="status">
            {page * PAGE + 1}–{page * PAGE + rows.length} of {found.length.toLocaleString("en")}
          </p>
          <Button
            icon={ChevronLeft}
            label="Previous page"
            repeats
            disabled={page === 0}
            onClick={() => setPage(page - 1)}
          />
          <Button
            icon={ChevronRight}
            label="Next page"
            repeats
            disabled={page === last}
            onClick={() => setPage(page + 1)}
          />
        </nav>
      )}
    </>
  );
}

function Row({ workspace }: { workspace: Workspace }) {
  const {
    id,
    name,
    namespace,
    cursors,
    viewers,
    problem,
    needs_you,
    controlled_by: holder,
  } = workspace;
  const rights = useRights({ namespace: namespace ?? "" });
  return (
    <tr data-unclaimed={isUnclaimed(workspace) || undefined}>
      <td>
        <div class="row wrap">
          <a class="name text" href={workspaceLink(id)}>
            {name}
          </a>
          {workspace.pool && <Membership workspace={workspace} />}
          {needs_you.length > 0 && <Badge tone="urgent">Needs you</Badge>}
          {holder && <Holder holder={holder} />}
        </div>
        <p class="muted small-print text cramped">
          {namespace} · {count(cursors, "cursor")}
        </p>
        {problem && !workspace.held && (
          <p class="muted small-print clip" title={problem}>
            {sentence(problem)}
          </p>
        )}
      </td>
      <td class="roomy muted text">{namespace}</td>
      <td>
        <Phase workspace={workspace} />
      </td>
      <td class="roomy number">{cursors || <span class="muted">–</span>}</td>
      <td class="roomy number">{viewers || <span class="muted">–</span>}</td>
      <td class="roomy muted age">
        <Ago time={workspace.created_at} />
      </td>
      <td class="actions">
        <Menu label={`Actions for ${name}`} choices={lifecycleChoices(workspace, rights)} />
      </td>
    </tr>
  );
}

function Membership({ workspace }: { workspace: Workspace }) {
  return (
    <span class="muted small-print text">
      {isUnclaimed(workspace) ? "Unclaimed in" : "Claimed from"} the pool {workspace.pool}
    </span>
  );
}

/** Many people may share the admin token, so it is never "you". */
function Holder({ holder }: { holder: Api["Actor"] }) {
  if (holder.kind === "human" && isMe(holder)) return <Badge tone="info">You have control</Badge>;
  return (
    <Badge tone="info">
      <Name>{actorName(holder)}</Name> has control
    </Badge>
  );
}
