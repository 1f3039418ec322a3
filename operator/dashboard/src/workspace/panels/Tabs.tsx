// The browser's tabs. Their addresses come from pages, so they are shown and never linked.
import { AppWindow, EyeOff, Eye, Globe } from "lucide-preact";
import { api, at, items } from "../../api/client.ts";
import type { Api } from "../../api/types.ts";
import { useQuery } from "../../state/query.ts";
import { Button } from "../../ui/Button.tsx";
import { LongText } from "../../ui/LongText.tsx";
import { Empty, Loaded } from "../../ui/parts.tsx";
import { usePage } from "../context.ts";
import { useNames } from "./words.ts";

export function Tabs() {
  const { workspace, pulse } = usePage();
  const query = useQuery(() => items(api.GET("/v1/workspaces/{id}/tabs", at(workspace.id))), pulse);
  return (
    <Loaded query={query}>
      {(tabs) =>
        tabs.length === 0 ? (
          <Empty icon={AppWindow} title="No open tabs">
            The browser starts when an agent opens a page.
          </Empty>
        ) : (
          <>
            <h2>Tabs</h2>
            <ul class="list">
              {tabs.map((tab) => (
                <Row key={tab.id} tab={tab} />
              ))}
            </ul>
          </>
        )
      }
    </Loaded>
  );
}

function Row({ tab: { id, title, url, owner, current, isolated } }: { tab: Api["Tab"] }) {
  const { followed, setFollowed } = usePage();
  const nameOf = useNames();
  const facts = [`Tab ${id}`, owner ? nameOf(owner) : "no owner", isolated && "isolated"];
  return (
    <li>
      <span class="mark">{isolated ? <EyeOff /> : <Globe />}</span>
      <div class="grow">
        <p>
          <strong>
            <LongText lines={2}>{title || "Untitled"}</LongText>
          </strong>
        </p>
        <p class="muted small-print">
          <LongText lines={1}>{url}</LongText>
        </p>
        <p class="text muted small-print">{facts.filter(Boolean).join(" · ")}</p>
      </div>
      {owner && current && (
        <Button
          class="quiet"
          icon={Eye}
          label={`Follow ${nameOf(owner)}`}
          pressed={followed === owner}
          onClick={() => setFollowed(followed === owner ? undefined : owner)}
        />
      )}
    </li>
  );
}
