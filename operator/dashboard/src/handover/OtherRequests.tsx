// The requests that wait besides the one in hand. They are folded away, since a phone needs its room for the screen.
import { Button } from "../ui/Button.tsx";
import { count } from "../ui/format.ts";
import { Ago } from "../ui/parts.tsx";
import { askerOf, type Request } from "./standing.ts";

interface Props {
  requests: Request[];
  help: ((cursor: string | undefined) => unknown) | undefined;
}

export function OtherRequests({ requests, help }: Props) {
  return (
    <details class="handover-row handover-others">
      <summary>{count(requests.length, "other request")}</summary>
      <ul>
        {requests.map((request) => (
          <li key={request.cursor} class="row">
            {help && (
              <Button
                class="small"
                label={`Help ${askerOf(request)}`}
                onClick={() => help(request.cursor ?? undefined)}
              >
                Help
              </Button>
            )}
            <div class="grow">
              <p class="handover-title">
                {askerOf(request)} · <Ago time={request.since} />
              </p>
              <p class="text">{request.reason}</p>
            </div>
          </li>
        ))}
      </ul>
    </details>
  );
}
