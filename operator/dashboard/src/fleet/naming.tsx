// What the dialogs that name a workspace share: the form of a name, and the data that may be stored under one.
import type { ComponentChildren } from "preact";
import { api, items } from "../api/client.ts";
import { storedDataLink } from "../state/route.ts";
import { bare, count } from "../ui/format.ts";

const MOST_NAMED = 5;

export const NAME = {
  required: true,
  pattern: "[a-z0-9]([a-z0-9\\-]{0,61}[a-z0-9])?",
  title: "Lower-case letters, digits and hyphens",
};

/** The first few of the names, and how many more there are. */
export function someNames(ids: string[]): string {
  const names = ids.slice(0, MOST_NAMED).map(bare);
  if (ids.length > MOST_NAMED) names.push(count(ids.length - MOST_NAMED, "other"));
  return new Intl.ListFormat("en-GB").format(names);
}

/** Tells a conflict over a deleted workspace's data from the other kinds. If that cannot be found out, it is false. */
export async function hasLeftData(id: string): Promise<boolean> {
  const query = { namespace: id.slice(0, id.indexOf(".")) };
  const volumes = await items(api.GET("/v1/retained-volumes", { params: { query } })).catch(
    () => [],
  );
  return volumes.some((volume) => volume.id === id);
}

export const LeftDataLink = ({ id }: { id: string }) => (
  <a href={storedDataLink(id)}>See or delete that data</a>
);

export const ProfileLink = ({ namespace, name }: { namespace: string; name: string }) => (
  <a href={storedDataLink(`${namespace}.${name}`)}>profile {name}</a>
);

/** Says that a name comes with data, and then `consequence`. */
export function LeftData({
  id,
  consequence,
  children,
}: {
  id: string;
  consequence: string;
  children?: ComponentChildren;
}) {
  return (
    <div class="notice" data-tone="urgent">
      <p class="text" role="alert">
        A deleted workspace named {bare(id)} left its files and logins behind. {consequence}{" "}
        <LeftDataLink id={id} />.
      </p>
      {children}
    </div>
  );
}
