// Keeps a panel's code out of the dashboard's first load.
import type { ComponentType } from "preact";
import { useQuery } from "../state/query.ts";
import { Failure, Loading } from "../ui/parts.tsx";

export function onDemand(load: () => Promise<ComponentType>): ComponentType {
  return function OnDemand() {
    const { data: Panel, error } = useQuery(load);
    if (Panel) return <Panel />;
    if (!error) return <Loading />;
    // After an upgrade the gateway no longer has this page's files, and only a new page can know the new ones.
    return <Failure error="this panel could not be fetched" retry={() => location.reload()} />;
  };
}
