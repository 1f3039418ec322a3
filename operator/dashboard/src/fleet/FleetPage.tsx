// The first screen: who needs a person, then every workspace. Only one page of rows is ever in the document.
import { ChevronLeft, ChevronRight, Monitor, Plus, Search, SearchX } from "lucide-preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { Workspace } from "../api/types.ts";
import { fleet } from "../state/fleet.ts";
import { route, setQuery, workspaceLink } from "../state/route.ts";
import { isMe, useRights } from "../state/session.ts";
import { Button } from "../ui/Button.tsx";
import { openDialog } from "../ui/Dialog.tsx";
import { actorName, count, sentence } from "../ui/format.ts";
import { Menu } from "../ui/Menu.tsx";
import { Ago, Badge, Empty, Loading, Segments } from "../ui/parts.tsx";
import {
  CreateDialog,
  hasPod,
  hasProblem,
  isChanging,
  lifecycleChoices,
  Phase,
} from "./lifecycle.tsx";
import { Queue } from "./Queue.tsx";

const PAGE = 50;
const SHOW = { "": "All", running: "Running", asleep: "Asleep", problems: "Problems" };

interface Filter {
  q: string;
  namespace: string;
  show: keyof typeof SHOW;
}

function filterIn(query: URLSearchParams): Filter {
  const show = query.get("show") ?? "";
  return {
    q: query.get("q") ?? "",
    namespace: query.get("namespace") ?? "",
    show: Object.hasOwn(SHOW, show) ? (show as Filter["show"]) : "",
  };
}

const isRunning = (workspace: Workspace) =>
  hasPod(workspace) || (isChanging(workspace) && workspace.ready);

function matches(workspace: Workspace, { q, namespace, show }: Filter): boolean {
  const shown = {
    "": true,
    running: isRunning(workspace),
    asleep: !isRunning(workspace),
    problems: hasProblem(workspace),
  };
  const terms = q.toLowerCase().split(/\s+/);
  return (
    shown[show] &&
    (!namespace || workspace.namespace === namespace) &&
    terms.every((term) => workspace.id.includes(term))
  );
}

export function FleetPage() {
  const [all, filter] = [fleet.value, filterIn(route.value.query)];
  const create = (
    <Button
      class="primary"
      icon={Plus}
      onClick={() => openDialog(<CreateDialog namespace={filter.namespace} />)}
    >
      New workspace
    </Button>
  );
  if (!all)
    return (
      <main class="centred">
        <Loading />
      </main>
    );
  return (
    <main class="fleet">
      <Queue />
      <section class="stack">
        <div class="row">
          <div class="grow">
            <h1>Workspaces</h1>
            <p class="muted">
              {count(all.length, "workspace")} · {all.filter(isRunning).length} running
            </p>
          </div>
          {all.length > 0 && create}
        </div>
        {all.length === 0 ? (
          <div class="card">
            <Empty icon={Monitor} tone="info" title="No workspaces yet" action={create}>
              A workspace is a desktop that agents share, and it costs nothing until one uses it. If
              you expected some here, ask for a role in their namespace.
            </Empty>
          </div>
        ) : (
          <>
            <Filters all={all} filter={filter} />
            <Table
              key={JSON.stringify(filter)}
              found={all.filter((workspace) => matches(workspace, filter))}
            />
          </>
        )}
      </section>
    </main>
  );
}

function Filters({ all, filter }: { all: Workspace[]; filter: Filter }) {
  const search = useRef<HTMLInputElement>(null);
  const namespaces = [
    ...new Set([filter.namespace, ...all.map(({ namespace }) => namespace ?? "")]),
  ]
    .filter(Boolean)
    .sort();
  useEffect(() => {
    const pressed = (event: KeyboardEvent) => {
      if (event.key !== "/" || (event.target as Element).closest("input, textarea, select, dialog"))
        return;
      event.preventDefault();
      search.current?.focus();
    };
    addEventListener("keydown", pressed);
    return () => removeEventListener("keydown", pressed);
  }, []);
  return (
    <search class="filters">
      <div class="search">
        <Search />
        <input
          ref={search}
          type="search"
          aria-label="Search workspaces"
          placeholder="Search"
          autocapitalize="none"
          value={filter.q}
          onInput={(event) => setQuery({ q: event.currentTarget.value })}
        />
        <kbd aria-hidden="true">/</kbd>
      </div>
      <select
        aria-label="Namespace"
        value={filter.namespace}
        onChange={(event) => setQuery({ namespace: event.currentTarget.value })}
      >
        <option value="">All namespaces</option>
        {namespaces.map((name) => (
          <option key={name}>{name}</option>
        ))}
      </select>
      <Segments
        label="Show"
        options={SHOW}
        value={filter.show}
        pick={(show) => setQuery({ show })}
      />
    </search>
  );
}

function Table({ found }: { found: Workspace[] }) {
  const [wanted, setPage] = useState(0);
  const last = Math.ceil(found.length / PAGE) - 1;
  const page = Math.min(wanted, last);
  if (found.length === 0) {
    const clear = (
      <Button onClick={() => setQuery({ q: "", namespace: "", show: "" })}>
        Clear the filters
      </Button>
    );
    return (
      <div class="card">
        <Empty icon={SearchX} title="No workspace matches" action={clear} />
      </div>
    );
  }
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
            disabled={page === 0}
            onClick={() => setPage(page - 1)}
          />
          <Button
            icon={ChevronRight}
            label="Next page"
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
    <tr>
      <td>
        <div class="row wrap">
          <a class="name clip" href={workspaceLink(id)}>
            {name}
          </a>
          {needs_you.length > 0 && <Badge tone="urgent">Needs you</Badge>}
          {holder && (
            <Badge tone="info">
              {isMe(holder) ? "You have" : `${actorName(holder)} has`} control
            </Badge>
          )}
        </div>
        <p class="muted small-print clip cramped">
          {namespace} · {count(cursors, "cursor")}
        </p>
        {problem && !workspace.held && (
          <p class="muted small-print clip" title={problem}>
            {sentence(problem)}
          </p>
        )}
      </td>
      <td class="roomy muted clip">{namespace}</td>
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
