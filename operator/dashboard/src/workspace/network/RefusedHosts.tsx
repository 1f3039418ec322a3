// The hosts that the workspace was refused. Their names come from pages and programs, so they are never linked.
import { ShieldCheck } from "lucide-preact";
import type { Api } from "../../api/types.ts";
import { Button } from "../../ui/Button.tsx";
import { count, sentence } from "../../ui/format.ts";
import { Ago, Badge, Empty } from "../../ui/parts.tsx";
import { toast } from "../../ui/Toasts.tsx";
import { usePage } from "../context.ts";
import { reasonFor } from "./reasons.ts";
import { addEntry, MOST_ENTRIES, type Rules } from "./requests.ts";
import { RowAction } from "./RowAction.tsx";
import { type SteadyRow, useSteadyRows } from "../../ui/steady-rows.ts";

type Refused = Api["RefusedHost"];

export function RefusedHosts({ refused, rules }: { refused: Refused[]; rules: Rules }) {
  const { rights } = usePage();
  const { rows, isFull, startAgain } = useSteadyRows(
    refused,
    ({ host, port }) => `${host}:${port}`,
  );
  if (rows.length === 0) {
    return (
      <Empty icon={ShieldCheck} title="No refused hosts">
        When the rules stop a page or a program, its host appears here.
      </Empty>
    );
  }
  return (
    <>
      <ul class="list" aria-label="Refused hosts">
        {rows.map((row) => (
          <Row key={row.key} row={row} rules={rules} />
        ))}
      </ul>
      {isFull && <Button onClick={startAgain}>Show newer refusals</Button>}
      {!rights.administer && <p class="muted small-print">Only an admin can allow a host.</p>}
      {rights.administer && !hasRoom(rules) && (
        <p class="notice" data-tone="urgent">
          The allow list is full. Remove an entry under Rules to allow another host.
        </p>
      )}
    </>
  );
}

function Row({ row, rules }: { row: SteadyRow<Refused>; rules: Rules }) {
  const { rights } = usePage();
  const { host, port, entry, count: times, last_at } = row.item;
  return (
    <li class="refusal">
      <p class="text">
        <strong>
          {host}:{port}
        </strong>
      </p>
      <RowAction>
        <Action row={row} rules={rules} />
      </RowAction>
      <div class="small-print">
        <p class="text muted">{why(row.item)}</p>
        <p class="clip muted">
          {count(times, "time")} · last <Ago time={last_at} />
        </p>
        {entry && rights.administer && <p class="text">Allowing opens {reach(entry)}.</p>}
      </div>
    </li>
  );
}

function Action({ row, rules }: { row: SteadyRow<Refused>; rules: Rules }) {
  const { workspace, rights } = usePage();
  const { entry } = row.item;
  if (entry && rules.allow.includes(entry)) return <Badge tone="good">Allowed</Badge>;
  // A wider entry may have allowed it, or the pod may have forgotten it.
  if (!row.isListed) return <Badge tone="plain">Cleared</Badge>;
  if (!entry || !rights.administer || !hasRoom(rules)) return null;
  const allow = async () => {
    await addEntry(workspace.id, "allow", entry);
    toast(`Allowed ${reach(entry)}.`);
  };
  return (
    <Button class="small" label={`Allow ${reach(entry)}`} onClick={allow}>
      Allow
    </Button>
  );
}

/** Where no entry would help, the API's message names the deny entry or the closed place, and who can open it. */
function why({ host, port, rule, entry, message }: Refused): string {
  if (entry) return reasonFor(rule);
  return sentence(message.replace(`This workspace may not reach ${host}:${port}: `, ""));
}

const hasRoom = (rules: Rules) => rules.allow.length < MOST_ENTRIES;

/** What an entry for one host stands for. An IPv6 address has a port only after its closing bracket. */
function reach(entry: string): string {
  const [, host, port] = /^([^:]+|\[.+\]):(\d+)$/.exec(entry) ?? [];
  return port ? `${host} on port ${port} only` : `${entry} on every port`;
}
