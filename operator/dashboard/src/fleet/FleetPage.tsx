// The first screen: who needs a person, then every workspace.
import { Database, Monitor, Plus, Search, SearchX } from "lucide-preact";
import { useEffect, useRef } from "preact/hooks";
import type { Workspace } from "../api/types.ts";
import { type Creatable, useCreatable } from "../state/creatable.ts";
import { fleet } from "../state/fleet.ts";
import { route, setQuery, storedDataLink } from "../state/route.ts";
import { Button } from "../ui/Button.tsx";
import { openDialog } from "../ui/Dialog.tsx";
import { count } from "../ui/format.ts";
import { Empty, Loading, Segments } from "../ui/parts.tsx";
import { hasPod, hasProblem, isChanging, loadDialogs } from "./lifecycle.tsx";
import { Queue } from "./Queue.tsx";
import { Table } from "./Table.tsx";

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

/** Other filters give other pages, so the list starts again at its first. */
const setFilter = (changes: Partial<Filter>) => setQuery({ ...changes, page: "" });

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
  const all = fleet.value;
  const filter = filterIn(route.value.query);
  const places = useCreatable(filter.namespace);
  const create = places && <Create chosen={filter.namespace} places={places} />;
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
        <div class="row fleet-head">
          <div class="grow">
            <h1>Workspaces</h1>
            <p class="muted">
              {count(all.length, "workspace")} · {all.filter(isRunning).length} running
            </p>
          </div>
          <a class="button quiet" href={storedDataLink()}>
            <Database />
            Stored data
          </a>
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
            <Found found={all.filter((workspace) => matches(workspace, filter))} />
          </>
        )}
      </section>
    </main>
  );
}

function Create({ chosen, places }: { chosen: string; places: Creatable }) {
  const open = async () => {
    const { CreateDialog } = await loadDialogs();
    openDialog(<CreateDialog chosen={chosen} places={places} />);
  };
  return (
    <Button class="primary" icon={Plus} onClick={open}>
      New workspace
    </Button>
  );
}

function Found({ found }: { found: Workspace[] }) {
  if (found.length > 0) return <Table found={found} />;
  const clear = (
    <Button onClick={() => setFilter({ q: "", namespace: "", show: "" })}>Clear the filters</Button>
  );
  return (
    <div class="card">
      <Empty icon={SearchX} title="No workspace matches" action={clear} />
    </div>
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
          onInput={(event) => setFilter({ q: event.currentTarget.value })}
        />
        <kbd aria-hidden="true">/</kbd>
      </div>
      <select
        aria-label="Namespace"
        value={filter.namespace}
        onChange={(event) => setFilter({ namespace: event.currentTarget.value })}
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
        pick={(show) => setFilter({ show })}
      />
    </search>
  );
}
