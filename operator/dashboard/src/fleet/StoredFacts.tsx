// What every row of stored data begins with.
import type { Api, Profile } from "../api/types.ts";
import { Ago } from "../ui/parts.tsx";

/** Kubernetes' `5Gi` as "up to 5 GiB". */
const room = (size: string) => `up to ${size.replace(/^([\d.]+)(\D*)$/, "$1 $2B")}`;

export function StoredFacts({ item }: { item: Api["RetainedVolume"] | Profile }) {
  return (
    <>
      <strong class="text">{item.name}</strong>
      <p class="muted small-print text">
        {item.namespace} · {room(item.size)} · made <Ago time={item.created_at} />
      </p>
    </>
  );
}
