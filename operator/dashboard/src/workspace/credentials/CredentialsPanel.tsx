// The workspace's credentials by name, and the cursors that may use each. No value ever reaches the dashboard.
import { KeyRound } from "lucide-preact";
import type { Api, Workspace } from "../../api/types.ts";
import { bare, sentence } from "../../ui/format.ts";
import { LongText } from "../../ui/LongText.tsx";
import { Badge, Copyable, Empty, Loaded } from "../../ui/parts.tsx";
import { usePage } from "../context.ts";
import { hasEnded } from "../panels/cursors/family.ts";
import { useCredentials } from "./query.ts";

const EXAMPLE = `credentials:
  - name: shop
    secretName: shop-login
    origins:
      - https://shop.example`;

export function CredentialsPanel() {
  const { workspace, pulse } = usePage();
  return (
    <Loaded query={useCredentials(workspace.id, pulse)}>
      {(credentials) =>
        credentials.length === 0 ? (
          <HowToAdd workspace={workspace} />
        ) : (
          <>
            <h2>Credentials</h2>
            <p class="muted">
              Agents sign in with these by name. Grant one when you connect an agent.
            </p>
            <ul class="list credentials" aria-label="Credentials">
              {credentials.map((credential) => (
                <Row key={credential.name} credential={credential} />
              ))}
            </ul>
          </>
        )
      }
    </Loaded>
  );
}

function Row({ credential }: { credential: Api["Credential"] }) {
  const { name, origins, keys, typed, problem } = credential;
  const cursors = usePage().cursors.data;
  const holders = cursors?.filter((it) => !hasEnded(it) && it.credentials?.includes(name));
  return (
    <li aria-label={name}>
      <div class="row wrap">
        <h3 class="text">{name}</h3>
        {typed && <Badge tone="info">Typed</Badge>}
      </div>
      <dl>
        <Fact name="Origins" items={origins} />
        <Fact name="Keys" items={keys} />
        {holders && <Fact name="Granted to" items={holders.map((holder) => holder.name)} />}
      </dl>
      {typed && (
        <p class="muted small-print">The page gets the real value, in place of a stand-in.</p>
      )}
      {problem && (
        <p class="notice" data-tone="bad">
          <LongText>{sentence(problem)}</LongText>
        </p>
      )}
    </li>
  );
}

function Fact({ name, items }: { name: string; items: string[] }) {
  return (
    <div>
      <dt class="muted">{name}</dt>
      <dd>
        <LongText>{items.join(", ") || "None"}</LongText>
      </dd>
    </div>
  );
}

function HowToAdd({ workspace }: { workspace: Workspace }) {
  return (
    <div class="stack how-to-add">
      <Empty icon={KeyRound} title="No credentials">
        A credential lets an agent sign in with a password that it cannot read.
      </Empty>
      <p class="text">
        To add one, make a Secret in this workspace's namespace with the keys <code>username</code>,{" "}
        <code>password</code> and, for a second factor, <code>totp</code>. Label it{" "}
        <code>agora.dev/usable=true</code>. Then name it in the <code>spec</code> of the Workspace{" "}
        {bare(workspace.id)}:
      </p>
      <Copyable label="Example of a credential" text={EXAMPLE} />
    </div>
  );
}
