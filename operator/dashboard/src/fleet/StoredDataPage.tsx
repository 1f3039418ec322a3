// The data that outlives workspaces: what deleted ones left, and named profiles.
import { ArrowLeft, Search } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { api, at, items } from "../api/client.ts";
import type { Api } from "../api/types.ts";
import { usePools } from "../state/pools.ts";
import { type Query, useNow, useQuery } from "../state/query.ts";
import { fleetLink, route, setQuery } from "../state/route.ts";
import { useRights } from "../state/session.ts";
import { Button } from "../ui/Button.tsx";
import { FormDialog, openDialog } from "../ui/Dialog.tsx";
import { Loaded } from "../ui/parts.tsx";
import { toast } from "../ui/Toasts.tsx";
import { someNames } from "./naming.tsx";
import { ProfileRow } from "./Profile.tsx";
import { StoredFacts } from "./StoredFacts.tsx";

const POLL_MS = 10_000;
const STEP = 50;

type Volume = Api["RetainedVolume"];

export function StoredDataPage() {
  const now = useNow(POLL_MS);
  const volumes = useQuery(() => items(api.GET("/v1/retained-volumes")), now);
  const profiles = useQuery(() => items(api.GET("/v1/profiles")), now);
  const pools = usePools().data ?? [];
  const search = route.value.query.get("q") ?? "";
  return (
    <main class="fleet">
      <div class="stack">
        <div class="row">
          <a class="button quiet square" href={fleetLink()} aria-label="All workspaces">
            <ArrowLeft />
          </a>
          <h1>Stored data</h1>
        </div>
        <search class="filters">
          <div class="search">
            <Search />
            <input
              type="search"
              aria-label="Search stored data"
              placeholder="Search names and sites"
              autocapitalize="none"
              value={search}
              onInput={(event) => setQuery({ q: event.currentTarget.value })}
            />
          </div>
        </search>
      </div>
      <Section
        title="Left by deleted workspaces"
        about="Their files, logins and checkpoints. A new workspace of the same name can take them."
        query={volumes}
        search={search}
      >
        {(volume) => <VolumeRow key={volume.id} volume={volume} />}
      </Section>
      <Section
        title="Browser profiles"
        about="Logins that workspaces share. Signing in or out in one of them does so in all the others."
        query={profiles}
        search={search}
      >
        {(profile) => <ProfileRow key={profile.id} profile={profile} pools={pools} />}
      </Section>
    </main>
  );
}

interface SectionProps<T> {
  title: string;
  about: string;
  query: Query<T[]>;
  search: string;
  children: (item: T) => ComponentChildren;
}

function Section<T extends { id: string; sites?: string[] }>(props: SectionProps<T>) {
  const { title, about, query, search, children: row } = props;
  const [limit, setLimit] = useState(STEP);
  const terms = search.toLowerCase().split(/\s+/);
  const list = (all: T[]) => {
    const found = all.filter(({ id, sites = [] }) =>
      terms.every((term) => [id, ...sites].some((name) => name.includes(term))),
    );
    if (found.length === 0)
      return <p class="card stored none muted">{all.length > 0 ? "None matches." : "None."}</p>;
    return (
      <>
        <ul class="card stored">{found.slice(0, limit).map(row)}</ul>
        {found.length > limit && (
          <Button class="quiet" onClick={() => setLimit(limit + STEP)}>
            Show more ({found.length - limit})
          </Button>
        )}
      </>
    );
  };
  return (
    <section class="stack tight" aria-label={title}>
      <div>
        <h2>{title}</h2>
        <p class="muted">{about}</p>
      </div>
      <Loaded query={query}>{list}</Loaded>
    </section>
  );
}

function VolumeRow({ volume }: { volume: Volume }) {
  const { name, namespace, needed_by } = volume;
  const { administer } = useRights({ namespace });
  const remove = () => openDialog(<DeleteVolumeDialog volume={volume} />);
  return (
    <li class="row">
      <div class="grow">
        <StoredFacts item={volume} />
        {needed_by.length > 0 && (
          <p class="small-print text">Still to be copied by {someNames(needed_by)}</p>
        )}
      </div>
      {administer && needed_by.length === 0 && (
        <Button class="small" label={`Delete ${name}`} onClick={remove}>
          Delete…
        </Button>
      )}
    </li>
  );
}

function DeleteVolumeDialog({ volume: { id, name, namespace } }: { volume: Volume }) {
  const remove = async () => {
    await api.DELETE("/v1/retained-volumes/{id}", at(id));
    toast(`Deleted the data that ${name} left.`);
  };
  return (
    <FormDialog title={`Delete the data that ${name} left?`} verb="Delete" danger submit={remove}>
      <p class="text">
        It is in the namespace <strong>{namespace}</strong>. Its files, its own browser logins, its
        checkpoints, and its agents' sign-ins and history will be lost. This cannot be undone.
      </p>
    </FormDialog>
  );
}
