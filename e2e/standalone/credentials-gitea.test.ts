// Signing in to a real Gitea with a password and a second factor that the agent never sees.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { startGitea } from "../lib/applications/gitea.ts";
import { refOf } from "../lib/browser-agent.ts";
import {
  assertNoCanary,
  assertNoCanaryUnder,
  CANARY,
  codeOf,
  fillSecret,
  PASSWORD,
  Vaulted,
} from "../lib/credentials.ts";

const gitea = await startGitea();
after(() => gitea[Symbol.asyncDispose]());
const origins = [new URL(gitea.url).origin];
const workspace = await Vaulted.start(() => [
  { name: "forge", origins, values: { username: "ann", password: PASSWORD } },
]);
after(() => workspace.stop());
await gitea.register({ name: "ann", password: PASSWORD });

/** A person sets up the second factor, in a tab of their own. Returns the seed that Gitea shows them. */
async function enrol(): Promise<string> {
  const [person] = await workspace.cursor("person", []);
  const login = await person.use("open", { url: `${gitea.url}user/login`, isolated: true });
  await person.fill(login, /textbox "Username/, "ann");
  await person.use("fill", {
    ref: refOf(login, /textbox "Password/),
    text: PASSWORD,
    submit: true,
  });
  const page = await person.visit(`${gitea.url}user/settings/security/two_factor/enroll`);
  const [seed] = /[A-Z2-7]{32,}/.exec(page)!;
  let reply = await person.use("fill", {
    ref: refOf(page, /textbox "Passcode/),
    text: codeOf(seed),
    submit: true,
  });
  // Gitea may warn of unsaved changes in this form even as it is sent.
  if (reply.includes("beforeunload")) reply = await person.use("dialog", { accept: true });
  assert.match(reply, /enrolled/);
  await person.use("action", { action: "close" });
  return seed;
}

test("an agent signs in, after a wrong password that Gitea repeats in its form", async () => {
  const seed = await enrol();
  const totp = `otpauth://totp/Gitea:ann?algorithm=SHA1&digits=6&issuer=Gitea&period=30&secret=${seed}\n`;
  await workspace.declare([
    { name: "forge", origins, values: { username: "ann", password: `${PASSWORD}\n`, totp } },
    { name: "outdated", origins, values: { password: `${CANARY}-of-last-year` } },
  ]);
  const [agent] = await workspace.cursor("agent", ["forge", "outdated"]);
  const login = await agent.visit(`${gitea.url}user/login`);
  await fillSecret(agent, login, /textbox "Username/, "forge.username");
  const wrong = await fillSecret(agent, login, /textbox "Password/, "outdated.password", true);
  assert.match(wrong, /password is incorrect/);
  assert.match(await agent.value("document.querySelector('#password').value"), /^Ag0-/);

  const second = await fillSecret(agent, wrong, /textbox "Password/, "forge.password", true);
  const home = await fillSecret(agent, second, /textbox "Passcode/, "forge.totp", true);
  assert.match(home, /Title: ann - Dashboard/);
  assert.doesNotMatch(second + home, /typed/);
  assert.match(await agent.visit(`${gitea.url}user/settings/account`), /ann@example.com/);

  const uses = (await workspace.uses()).map(({ name, key }) => `${name}.${key}`);
  assert.deepEqual(uses, ["forge.username", "outdated.password", "forge.password", "forge.totp"]);
  assertNoCanary("a reply", [login, wrong, second, home]);
  const { items } = await workspace.pod.admin.must("GET", "W/actions");
  const fills = items.filter(({ tool }: any) => tool === "browser_fill");
  assert.deepEqual(
    fills.map((fill: any) => fill.arguments.text ?? fill.arguments.secret),
    ["ann", "[hidden]", "[hidden]", ...uses],
  );
  assert.match(fills[0].target, /^textbox "Username/);
  assert.ok(!JSON.stringify(items).includes(seed));
  await workspace.pod.end("SIGTERM");
  await assertNoCanaryUnder(workspace.pod.stateDir);
});
