// The settings that the checklist asks for. Each holds until its field in the Workspace's manifest changes.
import { ArrowUp, Plus, X } from "lucide-preact";
import { useState } from "preact/hooks";
import { api, at, body } from "../api/client.ts";
import type { Api } from "../api/types.ts";
import { useQuery } from "../state/query.ts";
import { Button, type Values } from "../ui/Button.tsx";
import { FormDialog } from "../ui/Dialog.tsx";
import { words } from "../ui/format.ts";
import { Field, Loaded } from "../ui/parts.tsx";

const KINDS: Api["RequestKind"][] = ["read", "write", "execute", "network", "other"];
const DECISIONS: Api["Decision"][] = ["allow", "deny"];

/** A form that could not load has no fields, and saving it would clear the setting. */
export function requireLoaded(data: unknown): void {
  if (data === undefined) throw new Error("the current setting has not loaded");
}

export function BindingDialog({ id }: { id: string }) {
  const query = useQuery(() => body(api.GET("/v1/workspaces/{id}/agent", at(id))));
  const bind = async (values: Values) => {
    requireLoaded(query.data);
    await api.PUT("/v1/workspaces/{id}/agent/binding", {
      ...at(id),
      body: { agent: values.text("agent") || null },
    });
  };
  return (
    <FormDialog title="Bind an agent" verb="Save" submit={bind}>
      <p class="muted">The loop uses the bound agent, and sessions can use no other.</p>
      <Loaded query={query}>
        {({ agents, binding }) => (
          <Field label="Agent">
            <select name="agent">
              <option value="">None</option>
              {agents.map((agent) => (
                <option key={agent.id} value={agent.id} selected={agent.id === binding}>
                  {agent.display_name}
                  {!agent.available && " (unavailable)"}
                </option>
              ))}
            </select>
          </Field>
        )}
      </Loaded>
    </FormDialog>
  );
}

export function PolicyDialog({ id }: { id: string }) {
  const query = useQuery(() => body(api.GET("/v1/workspaces/{id}/agent/policy", at(id))));
  const save = async (values: Values) => {
    requireLoaded(query.data);
    const rules = values.all("id").map((id, index) => ({
      id,
      kind: values.all("kind")[index] as Api["RequestKind"],
      decision: values.all("decision")[index] as Api["Decision"],
      scopes: (values.all("scopes")[index] ?? "")
        .split("\n")
        .map((scope) => scope.trim())
        .filter(Boolean),
    }));
    await api.PUT("/v1/workspaces/{id}/agent/policy", { ...at(id), body: { rules } });
  };
  return (
    <FormDialog title="Policy" verb="Save" submit={save}>
      <p class="muted">
        The first rule that matches decides, and no match refuses. With no rules, a person decides.
      </p>
      <Loaded query={query}>{({ rules }) => <Rules saved={rules ?? []} />}</Loaded>
    </FormDialog>
  );
}

/** The fields hold what is typed, so a rule here is only its first values and its identity. */
function Rules({ saved }: { saved: Api["PolicyRule"][] }) {
  const [rules, setRules] = useState(saved);
  const options = (all: string[], chosen: string) =>
    all.map((value) => (
      <option key={value} value={value} selected={value === chosen}>
        {words(value)}
      </option>
    ));
  return (
    <>
      {rules.map((rule, index) => (
        <fieldset key={rule} class="rule" aria-label={`Rule ${index + 1}`}>
          <input name="id" aria-label="Id" placeholder="Id" defaultValue={rule.id} required />
          <select name="decision" aria-label="Decision">
            {options(DECISIONS, rule.decision)}
          </select>
          <select name="kind" aria-label="Kind">
            {options(KINDS, rule.kind)}
          </select>
          <Button
            class="quiet"
            icon={ArrowUp}
            label="Move up"
            disabled={index === 0}
            onClick={() => setRules(rules.toSpliced(index, 1).toSpliced(index - 1, 0, rule))}
          />
          <Button
            class="quiet"
            icon={X}
            label="Remove"
            onClick={() => setRules(rules.toSpliced(index, 1))}
          />
          <textarea
            name="scopes"
            aria-label="Scopes"
            rows={1}
            placeholder="Paths, commands or hosts, one a line. Default: all"
            defaultValue={rule.scopes?.join("\n")}
          />
        </fieldset>
      ))}
      <div>
        <Button
          class="small"
          icon={Plus}
          onClick={() => setRules([...rules, { id: "", kind: "read", decision: "allow" }])}
        >
          Add a rule
        </Button>
      </div>
    </>
  );
}
