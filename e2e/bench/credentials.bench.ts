// What credentials cost: a sign-in with `secret` against one with `text`, and pages that use none against the same
// pages in a workspace that has no credentials.
import assert from "node:assert/strict";
import { startGitea } from "../lib/applications/gitea.ts";
import { interleave, report, type Row, timed } from "../lib/bench.ts";
import { type BrowserAgent, refOf } from "../lib/browser-agent.ts";
import { form, PASSWORD, PASSWORD_FIELD, Vaulted } from "../lib/credentials.ts";

const ROUNDS = Number(process.env.ROUNDS ?? 41);
const REQUESTS = 100;
/** Two runs of the same thing differ by this much. */
const NOISE = 1.05;

await using gitea = await startGitea();
await gitea.register({ name: "ann", password: PASSWORD });
const values = { username: "ann", password: PASSWORD };
const origins = ["http://shop.test", new URL(gitea.url).origin];
await using vaulted = await Vaulted.start(() => [{ name: "shop", origins, values }]);
const [agent] = await vaulted.cursor("agent", ["shop"]);

const FIELDS = `<input name=user aria-label=Username>${PASSWORD_FIELD}`;
const BY_SCRIPT = `<script>document.forms[0].onsubmit = async (event) => {
  event.preventDefault();
  const body = JSON.stringify(Object.fromEntries(new FormData(event.target)));
  const reply = await fetch("/in", { method: "POST", headers: { "content-type": "application/json" }, body });
  document.body.textContent = await reply.text();
}</script>`;

/** From the first field to the signed-in page. Loading the form is not counted. */
async function signIn(url: string, done: RegExp, by: "text" | "secret"): Promise<number> {
  const page = await agent.visit(url);
  const entry = (key: keyof typeof values) => ({
    [by]: by === "text" ? values[key] : `shop.${key}`,
  });
  return timed(async () => {
    await agent.use("fill", { ref: refOf(page, /textbox "Username/), ...entry("username") });
    const ref = refOf(page, /textbox "Password/);
    assert.match(await agent.use("fill", { ref, submit: true, ...entry("password") }), done);
  });
}

async function signInRow(
  name: string,
  url: string,
  done: RegExp,
  signOut = async () => {},
): Promise<Row> {
  const by = (argument: "text" | "secret") => async () => {
    const time = await signIn(url, done, argument);
    await signOut();
    return time;
  };
  const { text, secret } = await interleave(ROUNDS, { text: by("text"), secret: by("secret") });
  return { name, unit: "ms", ours: secret, baseline: text, against: "with text", atMost: 1.15 };
}

/** Two new browsers first sign in, so that whatever that leaves behind is counted. */
async function pageRow(): Promise<Row> {
  await using fresh = await Vaulted.start(() => [{ name: "shop", origins, values }]);
  await using plain = await Vaulted.start(() => []);
  const [granted] = await fresh.cursor("agent", ["shop"]);
  const [other] = await plain.cursor("agent", []);
  const busy = `<script>Promise.all(Array.from({ length: ${REQUESTS} }, (_, n) => fetch("/data/" + n)))
    .then(() => document.write("Loaded"))</script>`;
  const loader = async (workspace: Vaulted, reader: BrowserAgent, entry: object) => {
    const login = await reader.visit(workspace.site.page(form(FIELDS)));
    await reader.use("fill", { ref: refOf(login, "Password"), submit: true, ...entry });
    const url = workspace.site.page(busy);
    return () =>
      timed(async () => {
        if (!(await reader.visit(url)).includes("Loaded"))
          await reader.use("wait", { text: "Loaded" });
      });
  };
  const { ours, baseline } = await interleave(ROUNDS, {
    ours: await loader(fresh, granted, { secret: "shop.password" }),
    baseline: await loader(plain, other, { text: PASSWORD }),
  });
  const name = `A listed origin's page with ${REQUESTS} requests`;
  return { name, unit: "ms", ours, baseline, against: "no credentials", atMost: NOISE };
}

const leaveGitea = async () =>
  void (await agent.value(
    `await fetch("/user/logout", { method: "POST", body: new URLSearchParams({ _csrf: config.csrfToken }) }); 0`,
  ));
const { site } = vaulted;
report("Credentials", [
  await signInRow("Signing in to Gitea", `${gitea.url}user/login`, /Dashboard/, leaveGitea),
  await signInRow(
    "A bare form and a redirect",
    site.page(form(FIELDS, "action=/redirect/303?to=/in")),
    /Welcome/,
  ),
  await signInRow("A bare script with JSON", site.page(form(FIELDS, "") + BY_SCRIPT), /Welcome/),
  await pageRow(),
]);
