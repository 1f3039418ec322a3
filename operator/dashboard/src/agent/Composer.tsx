// The prompt box. What is typed stays until the workspace has taken it.
import { signal } from "@preact/signals";
import { ArrowUp } from "lucide-preact";
import { api, at } from "../api/client.ts";
import { me } from "../state/session.ts";
import { Button, useAction } from "../ui/Button.tsx";
import { usePage } from "../workspace/context.ts";

/** Unsent prompts outlive the box, since a send may end after the person has moved to another tab. */
const drafts = signal<Record<string, string>>({});

/** Whoever signs in next in this browser tab does not get the draft. */
function draftKey(workspace: string): string {
  const author = me.value?.kind === "user" ? me.value.name : "";
  return `agora.draft ${workspace} ${author}`;
}

// A browser may refuse storage or run out of it. The draft then lasts until the page is reloaded.
function readDraft(key: string): string {
  try {
    return drafts.value[key] ?? sessionStorage.getItem(key) ?? "";
  } catch {
    return "";
  }
}

function writeDraft(key: string, text: string): void {
  drafts.value = { ...drafts.value, [key]: text };
  try {
    sessionStorage.removeItem(key);
    if (text) sessionStorage.setItem(key, text);
  } catch {
    // It is still in `drafts`.
  }
}

export function Composer({ name, isReady }: { name: string; isReady: boolean }) {
  const { id } = usePage().workspace;
  const key = draftKey(id);
  const text = readDraft(key);
  const [busy, run] = useAction();
  const isSendable = isReady && text.trim() !== "";
  const send = async () => {
    await api.POST("/v1/workspaces/{id}/agent/messages", { ...at(id), body: { text } });
    // Only what was sent goes. Anything that was typed meanwhile is the next prompt.
    const draft = readDraft(key);
    if (draft.startsWith(text)) writeDraft(key, draft.slice(text.length));
  };
  const submit = (event: Event) => {
    event.preventDefault();
    if (isSendable) run(send);
  };
  // An on-screen keyboard has no Shift+Enter, so there Enter stays a new line.
  const pressed = (event: KeyboardEvent) => {
    const isEnter = event.key === "Enter" && !event.shiftKey && !event.isComposing;
    if (isEnter && matchMedia("(pointer: fine)").matches) submit(event);
  };
  return (
    <form class="composer" onSubmit={submit}>
      <textarea
        aria-label="Prompt"
        placeholder={`Ask ${name}…`}
        rows={1}
        value={text}
        onInput={(event) => writeDraft(key, event.currentTarget.value)}
        onKeyDown={pressed}
      />
      <Button class="primary" icon={ArrowUp} label="Send" busy={busy} disabled={!isSendable} />
    </form>
  );
}
