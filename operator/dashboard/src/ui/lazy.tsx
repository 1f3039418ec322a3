// Parts of the dashboard that are fetched when they are first needed, to keep the first load small.
import type { ComponentType } from "preact";
import { useQuery } from "../state/query.ts";
import { Failure, Loading } from "./parts.tsx";

/** An upgrade renames every file, so a page from before it can fetch no more of them. */
export function fetched<T>(part: Promise<T>): Promise<T> {
  return part.catch((cause) => {
    throw new Error("This part of the dashboard could not be fetched. Reload the page.", { cause });
  });
}

export function LazyPage({ load }: { load: () => Promise<ComponentType> }) {
  const { data: Page, error } = useQuery(() => fetched(load()));
  if (Page) return <Page />;
  return (
    <main class="centred">
      {error ? <Failure error={error} retry={() => location.reload()} /> : <Loading />}
    </main>
  );
}
