// The data that outlives workspaces: what deleted ones left, and named profiles.
import { ArrowLeft, Search } from "lucide-preact";
import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";
import { api, at, items } from "../api/client.ts";
import type { Api } from "../api/types.ts";
import { type Query, useNow, useQuery } from "../state/query.ts";
import { fleetLink, route, setQuery } from "../state/route.ts";
import { useRights } from "../state/session.ts";
import { Button } from "../ui/Button.tsx";
import { FormDialog, openDialog } from "../ui/Dialog.tsx";
import { Ago, Loaded } from "../ui/parts.tsx";
import { toast } from "../ui/Toasts.tsx";
import { someNames } from "./naming.tsx";

const POLL_MS = 10_000;
const STEP = 50;

type Volume = Api["RetainedVolume"];
type Profile = Api["Profile"];

export function StoredDataPage() {
  const now = useNow(POLL_MS);
  const volumes = useQuery(() => items(api.GET("/v1/retained-volumes")), now);
  const profiles = useQuery(() => items(api.GET("/v1/profiles")), now);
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
              placeholder="Search"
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
        {(volume) => (
          <Row
            key={volume.id}
            item={volume}
            use={
              volume.needed_by.length > 0 && `Still to be copied by ${someNames(volume.needed_by)}`
            }
            dialog={<DeleteVolumeDialog volume={volume} />}
          />
        )}
      </Section>
      <Section
        title="Browser profiles"
        about="Logins that workspaces share. A profile can be deleted once no workspace uses it."
        query={profiles}
        search={search}
      >
        {(profile) => (
          <Row
            key={profile.id}
            item={profile}
            use={profile.members.length > 0 && `Used by ${someNames(profile.members)}`}
            dialog={<DeleteProfileDialog profile={profile} />}
          />
        )}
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

function Section<T extends { id: string }>(props: SectionProps<T>) {
  const { title, about, query, search, children: row } = props;
  const [limit, setLimit] = useState(STEP);
  const terms = search.toLowerCase().split(/\s+/);
  const list = (all: T[]) => {
    const found = all.filter(({ id }) => terms.every((term) => id.includes(term)));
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

/** `use` says what still needs the data, and then it cannot be deleted. */
function Row({
  item,
  use,
  dialog,
}: {
  item: Volume | Profile;
  use: string | false;
  dialog: VNode;
}) {
  const { name, namespace, size, created_at } = item;
  const { administer } = useRights({ namespace });
  return (
    <li class="row">
      <div class="grow">
        <strong class="text">{name}</strong>
        <p class="muted small-print text">
          {namespace} · {room(size)} · made <Ago time={created_at} />
        </p>
        {use && <p class="small-print text">{use}</p>}
      </div>
      {administer && !use && (
        <Button class="small" label={`Delete ${name}`} onClick={() => openDialog(dialog)}>
          Delete…
        </Button>
      )}
    </li>
  );
}

/** Kubernetes' `5Gi` as "up to 5 GiB". */
const room = (size: string) => `up to ${size.replace(/^([\d.]+)(\D*)$/, "$1 $2B")}`;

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

function DeleteProfileDialog({ profile: { id, name, namespace } }: { profile: Profile }) {
  const remove = async () => {
    await api.DELETE("/v1/profiles/{id}", at(id));
    toast(`Deleted the profile ${name}.`);
  };
  return (
    <FormDialog title={`Delete the profile ${name}?`} verb="Delete" danger submit={remove}>
      <p class="text">
        It is in the namespace <strong>{namespace}</strong>. Its logins, cookies and everything else
        that sites have stored in it will be lost. This cannot be undone.
      </p>
    </FormDialog>
  );
}
