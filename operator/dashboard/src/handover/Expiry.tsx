// The warning before a takeover ends. Input renews one by itself, so only someone who has stopped giving any sees it.
import { useNow } from "../state/query.ts";
import { Button } from "../ui/Button.tsx";
import { duration } from "../ui/format.ts";

const WARNING_MS = 60_000;

export function Expiry({ at, keep, isAsked }: { at: number; keep(): unknown; isAsked: boolean }) {
  useNow(1000);
  const left = at - performance.now();
  if (left >= WARNING_MS) return null;
  return (
    <div class="handover-row row">
      <Button class="small" onClick={keep}>
        Keep control
      </Button>
      <p class="grow">
        Control returns to the agents in {duration(left)}.{isAsked && " The request will wait."}
      </p>
    </div>
  );
}
