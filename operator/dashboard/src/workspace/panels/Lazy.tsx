import type { ComponentType } from "preact";
import { useQuery } from "../../state/query.ts";
import { Failure, Loading } from "../../ui/parts.tsx";

/** A panel whose code is fetched when it is first opened, so that it adds nothing to the first load. */
export function lazy(load: () => Promise<ComponentType>): ComponentType {
  let known: ComponentType | undefined;
  return function Lazy() {
    const { data: Panel = known, error } = useQuery(async () => (known ??= await load()));
    if (Panel) return <Panel />;
    if (!error) return <Loading />;
    // A browser remembers that a module failed, so only a new page can fetch it again.
    const cause = "The connection was lost, or Agora has been upgraded. This reloads the page.";
    return <Failure error={cause} retry={() => location.reload()} />;
  };
}
