// The first screen: who needs a person, then the pools, then the workspaces.
import { Database, Monitor, Plus, Search, SearchX, X } from "lucide-preact";
import { useEffect, useRef } from "preact/hooks";
import type { Workspace } from "../api/types.ts";
import { type Creatable, useCreatable } from "../state/creatable.ts";
import { fleet } from "../state/fleet.ts";
import { usePools } from "../state/pools.ts";
import { route, storedDataLink } from "../state/route.ts";
import { Button } from "../ui/Button.tsx";
import { openDialog } from "../ui/Dialog.tsx";
import { bare, count } from "../ui/format.ts";
import { Empty, Loading, Segments } from "../ui/parts.tsx";
import {
  type Filter,
  filterIn,
  isLeftOut,
  isRunning,
  matches,
  NO_FILTER,
  setFilter,
  SHOW,
} from "./filter.ts";
import { loadDialogs } from "./lifecycle.tsx";
import { Pools } from "./Pools.tsx";
import { Queue } from "./Queue.tsx";
import { Table } from "./Table.tsx";

export function FleetPage() {
  const all = fleet.value;
  const filter = filterIn(route.value.query);
  const places = useCreatable(filter.namespace);
  const pools = usePools();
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
      <Pools query={pools} chosen={filter.pool} />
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
            {filter.pool && <ChosenPool id={filter.pool} />}
            <Found all={all} filter={filter} />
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

function ChosenPool({ id }: { id: string }) {
  return (
    <div class="row">
      <p class="grow text">
        Members of the pool <strong>{bare(id)}</strong>
      </p>
      <Button class="small" icon={X} onClick={() => setFilter({ pool: "" })}>
        Show all workspaces
      </Button>
    </div>
  );
}

function Found({ all, filter }: { all: Workspace[]; filter: Filter }) {
  const matching = all.filter((workspace) => matches(workspace, filter));
  const found = matching.filter((workspace) => !isLeftOut(workspace, filter));
  const leftOut = matching.length - found.length;
  if (matching.length === 0) {
    const clear = <Button onClick={() => setFilter(NO_FILTER)}>Clear the filters</Button>;
    return (
      <div class="card">
        <Empty icon={SearchX} title="No workspace matches" action={clear} />
      </div>
    );
  }
  return (
    <>
      {found.length > 0 && <Table found={found} />}
      {leftOut > 0 && (
        <p class="muted">
          Not listed: {count(leftOut, "unclaimed pool member")}. A pool's name leads to its members.
        </p>
      )}
    </>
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
