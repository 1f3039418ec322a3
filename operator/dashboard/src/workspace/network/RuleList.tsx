// The allow list or the deny list, which an admin edits one entry at a time.
import { useState } from "preact/hooks";
import { Button, Form } from "../../ui/Button.tsx";
import { Badge, Input } from "../../ui/parts.tsx";
import { toast } from "../../ui/Toasts.tsx";
import { usePage } from "../context.ts";
import { addEntry, type ListName, removeEntry } from "./requests.ts";
import { RowAction } from "./RowAction.tsx";
import { useSteadyRows } from "../../ui/steady-rows.ts";

const WORDS = {
  allow: {
    title: "Allow list",
    meaning: "The chart may allow more.",
    example: "shop, db.team:5432 or 10.2.0.0/16",
  },
  deny: {
    title: "Deny list",
    meaning: "It wins over the allow list. The chart may deny more.",
    example: "*.social.example",
  },
};

export function RuleList({ list, entries }: { list: ListName; entries: string[] }) {
  const { workspace, rights } = usePage();
  const { rows, isFull, startAgain } = useSteadyRows(entries, (entry) => entry);
  const { title, meaning } = WORDS[list];
  const remove = async (entry: string) => {
    await removeEntry(workspace.id, list, entry);
    toast(`Removed ${entry} from the ${list} list.`);
  };
  return (
    <section class="rule-list stack tight" aria-label={title}>
      <div>
        <h3>{title}</h3>
        <p class="muted small-print">
          {rows.length === 0 && "It is empty. "}
          {meaning}
        </p>
      </div>
      {rows.length > 0 && (
        <ul class="list">
          {rows.map(({ item: entry, isListed }) => (
            <li key={entry}>
              <p class="text grow">{isListed ? entry : <s class="muted">{entry}</s>}</p>
              <RowAction>
                {!isListed && <Badge tone="plain">Removed</Badge>}
                {isListed && rights.administer && (
                  <Button class="small" label={`Remove ${entry}`} onClick={() => remove(entry)}>
                    Remove
                  </Button>
                )}
              </RowAction>
            </li>
          ))}
        </ul>
      )}
      {isFull && <Button onClick={startAgain}>Show newer entries</Button>}
      {rights.administer && <AddEntry list={list} />}
    </section>
  );
}

function AddEntry({ list }: { list: ListName }) {
  const { workspace } = usePage();
  const [typed, setTyped] = useState("");
  const add = async () => {
    const entry = typed.trim();
    await addEntry(workspace.id, list, entry);
    // The person may have begun the next entry meanwhile.
    setTyped((latest) => (latest === typed ? "" : latest));
    toast(`Added ${entry} to the ${list} list.`);
  };
  const buttons = (busy: boolean) => (
    <Button label={`Add to the ${list} list`} busy={busy}>
      Add
    </Button>
  );
  return (
    <Form submit={add} buttons={buttons}>
      <Input
        label={`Host to ${list}`}
        placeholder={WORDS[list].example}
        required
        value={typed}
        onInput={(event) => setTyped(event.currentTarget.value)}
      />
    </Form>
  );
}
