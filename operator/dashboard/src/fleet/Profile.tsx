// A named profile on the page of stored data: who uses it, the sites that it holds data for, and erasing it.
import { useState } from "preact/hooks";
import { api, at } from "../api/client.ts";
import type { Pool, Profile } from "../api/types.ts";
import { fleet } from "../state/fleet.ts";
import { poolLink, workspaceLink } from "../state/route.ts";
import { useRights } from "../state/session.ts";
import { Button } from "../ui/Button.tsx";
import { FormDialog, openDialog } from "../ui/Dialog.tsx";
import { bare, count } from "../ui/format.ts";
import { toast } from "../ui/Toasts.tsx";
import { StoredFacts } from "./StoredFacts.tsx";

const FIRST_NAMED = 5;

export function ProfileRow({ profile, pools }: { profile: Profile; pools: Pool[] }) {
  const { name, namespace } = profile;
  const { administer } = useRights({ namespace });
  const users = usersOf(profile, pools);
  const erase = () => openDialog(<EraseDialog profile={profile} />);
  return (
    <li class="stack snug">
      <div class="row">
        <div class="grow">
          <StoredFacts item={profile} />
        </div>
        {administer && users.length === 0 && (
          <Button class="small" label={`Erase ${name}`} onClick={erase}>
            Erase…
          </Button>
        )}
      </div>
      <Users users={users} />
      {administer && users.length > 0 && (
        <p class="muted small-print">
          It can be erased once no workspace or pool names it, and none still runs with it.
        </p>
      )}
      <FoldedSites profile={profile} />
    </li>
  );
}

interface User {
  label: string;
  link: string;
}

/** A pool stands for all its members, which may be hundreds and keep changing. */
function usersOf({ name, namespace, members }: Profile, pools: Pool[]): User[] {
  const itsPools = pools.filter((pool) => pool.namespace === namespace && pool.profile === name);
  const users = itsPools.map((pool) => ({
    label: `the pool ${pool.name}`,
    link: poolLink(pool.id),
  }));
  const poolNames = new Map(fleet.value?.map(({ id, pool }) => [id, pool]));
  for (const id of members) {
    if (itsPools.some((pool) => pool.name === poolNames.get(id))) continue;
    users.push({ label: bare(id), link: workspaceLink(id) });
  }
  return users;
}

function Users({ users }: { users: User[] }) {
  const [isWhole, setWhole] = useState(false);
  if (users.length === 0) return <p class="muted small-print">No workspace uses it</p>;
  const shown = isWhole ? users : users.slice(0, FIRST_NAMED);
  return (
    <p class="small-print text">
      Used by{" "}
      {shown.map(({ label, link }, index) => [
        index > 0 && ", ",
        <a key={link} href={link}>
          {label}
        </a>,
      ])}
      {shown.length < users.length && [
        " and ",
        <button key="rest" type="button" class="in-text" onClick={() => setWhole(true)}>
          {count(users.length - shown.length, "other")}
        </button>,
      ]}
    </p>
  );
}

function FoldedSites({ profile }: { profile: Profile }) {
  const [isOpen, setIsOpen] = useState(false);
  if (profile.site_count === 0) return <p class="muted small-print">No sites recorded</p>;
  return (
    <details onToggle={(event) => setIsOpen(event.currentTarget.open)}>
      <summary class="small-print">{count(profile.site_count, "site")}</summary>
      {isOpen && <Sites profile={profile} />}
    </details>
  );
}

/** Pages chose these names, so each is shown whole, as text, and never as a link. */
function Sites({ profile: { name, sites, site_count } }: { profile: Profile }) {
  return (
    <div class="stack snug">
      <ul class="sites excerpt" aria-label={`Sites of ${name}`} tabindex={0}>
        {sites.map((site) => (
          <li key={site} class="text">
            {site}
          </li>
        ))}
      </ul>
      {site_count > sites.length && (
        <p class="muted small-print">
          These are the first {sites.length} of {site_count.toLocaleString("en")}.
        </p>
      )}
    </div>
  );
}

function EraseDialog({ profile }: { profile: Profile }) {
  const { id, name, namespace, site_count } = profile;
  const erase = async () => {
    await api.DELETE("/v1/profiles/{id}", at(id));
    toast(`Erased the profile ${name}.`);
  };
  return (
    <FormDialog title={`Erase the profile ${name}?`} verb="Erase" danger submit={erase}>
      <p class="text">
        It is in the namespace <strong>{namespace}</strong>. Its logins and everything else that
        sites have stored in it will be lost. This cannot be undone.
      </p>
      {site_count > 0 && (
        <div class="stack snug">
          <strong>It holds data for {count(site_count, "site")}</strong>
          <Sites profile={profile} />
        </div>
      )}
      <p class="muted">
        Sites are not told, so their sessions stay valid. The volume of a workspace that once used
        the profile keeps a copy until it starts with this profile again, or is deleted.
      </p>
    </FormDialog>
  );
}
