// Shared logins in the cases that take a while: a real application, crashes, limits and the released version's folders.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { globSync, readFileSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { startGitea } from "../lib/applications/gitea.ts";
import { median, procFile, processTree } from "../lib/bench.ts";
import type { BrowserAgent } from "../lib/browser-agent.ts";
import { agentOf } from "../lib/browsing.ts";
import { builtAt, RELEASED } from "../lib/earlier-build.ts";
import { soon } from "../lib/poll.ts";
import { type Member, StandaloneProfile } from "../lib/standalone-profile.ts";
import { Standalone } from "../lib/standalone.ts";
import { TestSite } from "../lib/test-site.ts";

const site = await TestSite.start();
after(() => site.stop());
const siteArgs = site.browserArgs.map((arg) => `--browser-arg=${arg}`);
const page = (host: string) => `http://${host}/logins.html`;

async function started(browserArgs = site.browserArgs): Promise<StandaloneProfile> {
  const profile = await StandaloneProfile.make(browserArgs);
  await profile.startKeeper();
  return profile;
}

async function signIn(agent: BrowserAgent, host: string, token: string): Promise<void> {
  await agent.visit(page(host));
  await agent.value(
    `document.cookie = "session=${token}"; localStorage.token = "${token}"; put("${token}")`,
  );
}

/** The cookie, the item and the database's token that a new page of `host` finds. */
async function loginAt(agent: BrowserAgent, host: string): Promise<unknown[]> {
  await agent.visit(page(host));
  return agent.value("get().then((token) => [first.cookie, first.items.token ?? null, token])");
}

const login = (token: string) => [`session=${token}`, token, token];
const NONE = ["", null, null];

/** Returns once `to` has all that `from` had recorded, since changes arrive in order. */
async function inStep(from: Member, to: Member): Promise<void> {
  const mark = `mark=${crypto.randomUUID()}`;
  await from.pod.admin.must("POST", "W/checkpoint", { snapshot: true });
  await from.agent.value(`document.cookie = "${mark}"`);
  await soon("the mark", () => to.agent.value(`document.cookie.includes("${mark}")`));
}

const copyFolder = (pod: Standalone, to: string) =>
  execFileSync("cp", ["--archive", join(pod.stateDir, "profile"), to]);

const savedIn = (folder: string) =>
  globSync(join(folder, "agora-cookies.*"))
    .map((file) => readFileSync(file, "utf8"))
    .join();

test("signing in to Gitea once signs every member in, and signing out signs them out", async () => {
  await using gitea = await startGitea();
  await gitea.register({ name: "ann", password: "correct-horse-9" });
  await using profile = await started([]);
  const [ann, bob] = [await profile.member(), await profile.member()];
  const settings = `${gitea.url}/user/settings`;
  const isSignedIn = async ({ agent }: Member) =>
    /Public Profile/.test(await agent.visit(settings));
  assert.equal(await isSignedIn(bob), false);

  const form = await ann.agent.visit(`${gitea.url}/user/login`);
  await ann.agent.fill(form, /textbox "Username/, "ann");
  await ann.agent.fill(form, /textbox "Password/, "correct-horse-9");
  await ann.agent.click(form, /button "Sign In/);
  await soon("the running member", () => isSignedIn(bob));
  const fresh = await profile.member();
  assert.equal(await isSignedIn(fresh), true);

  await fresh.agent.value(`document.querySelector('[data-url$="/user/logout"]').click()`);
  await soon("the sign-out", async () => !(await isSignedIn(ann)));
});

test("a crash of Chromium's network process or of Chromium signs nobody out", async () => {
  await using profile = await started();
  const [ann, bob] = [await profile.member(), await profile.member()];
  await bob.agent.visit(page("shop.test"));
  await signIn(ann.agent, "shop.test", "one");
  await inStep(ann, bob);
  for (const kind of [
    /network\.mojom\.NetworkService/,
    /^(?![^]*--type=)[^]*--remote-debugging-pipe/,
  ]) {
    const pids = processTree(bob.pod.pid).filter((pid) => kind.test(procFile(pid, "cmdline")));
    assert.notEqual(pids.length, 0);
    for (const pid of pids) process.kill(pid, "SIGKILL");
    await soon("the login to be back", async () =>
      /session=one/.test(await bob.agent.visit("http://shop.test/whoami")),
    );
    await inStep(bob, ann);
    assert.match(
      await ann.agent.value("document.cookie + localStorage.token"),
      /session=one.*one$/,
    );
  }
});

test("an app that a service worker serves, and a frozen member, load with the latest logins", async () => {
  await using profile = await started();
  const [ann, bob] = [await profile.member(), await profile.member()];
  await signIn(bob.agent, "app.localhost", "old");
  await bob.agent.value(
    "navigator.serviceWorker.register('/offline-worker.js').then(() => navigator.serviceWorker.ready).then(() => 1)",
  );
  await bob.pod.end("SIGTERM");
  await signIn(ann.agent, "app.localhost", "new");
  await ann.pod.restart();
  await bob.pod.restart();
  assert.match(await bob.agent.use("snapshot"), /From the worker/);
  assert.equal(await bob.agent.value("first.items.token"), "new");

  await bob.pod.admin.must("POST", "W/freeze");
  await signIn(ann.agent, "app.localhost", "newer");
  const witness = await profile.member();
  await soon(
    "the keeper to have it",
    async () => (await loginAt(witness.agent, "app.localhost"))[1] === "newer",
  );
  await bob.agent.use("action", { action: "reload" });
  assert.deepEqual(await bob.agent.value("[document.cookie, first.items.token]"), [
    "session=newer",
    "newer",
  ]);
});

test("a member that only opened a database does not undo a later write, and a key that cannot be exported travels", async () => {
  await using profile = await started();
  const [ann, bob] = [await profile.member(), await profile.member()];
  await signIn(ann.agent, "shop.test", "one");
  await ann.pod.restart();
  assert.deepEqual(await loginAt(bob.agent, "shop.test"), login("one"));
  await signIn(ann.agent, "shop.test", "two");
  await ann.agent.visit(page("keys.localhost"));
  await ann.agent.value(
    "crypto.subtle.generateKey({ name: 'AES-GCM', length: 128 }, false, ['encrypt']).then(put)",
  );
  await ann.pod.restart();
  await bob.pod.restart();
  assert.deepEqual(await loginAt(bob.agent, "shop.test"), login("two"));
  await bob.agent.visit(page("keys.localhost"));
  assert.equal(await bob.agent.value("get().then((key) => key.extractable)"), false);
});

test("a member that only made an empty database does not replace another's login", async () => {
  await using profile = await started();
  const [ann, bob] = [await profile.member(), await profile.member()];
  await Promise.all([ann.agent.visit(page("shop.test")), bob.agent.visit(page("shop.test"))]);
  await ann.agent.value("put('refresh')");
  await ann.pod.end("SIGTERM");
  await bob.agent.value("get()");
  await bob.pod.restart();
  assert.equal(await bob.agent.value("get()"), "refresh");
});

test("a sign-out by Clear-Site-Data travels, and so does what a frame stores as it is left", async () => {
  await using profile = await started();
  const [ann, bob] = [await profile.member(), await profile.member()];
  await bob.agent.visit(page("id.localhost"));
  await ann.agent.visit(page("id.localhost"));
  await ann.agent.value("localStorage.token = 'one'");
  await soon("the sign-in", () => bob.agent.value("localStorage.token === 'one'"));
  await ann.agent.visit(page("app.localhost"));
  await ann.agent.visit(`http://id.localhost/clear?then=${page("app.localhost")}`);
  await soon("the sign-out", () => bob.agent.value("localStorage.length === 0"));

  const frame = site.page(
    "<script>onpagehide = () => localStorage.last = 'words'</script>",
    "id.shop.test",
  );
  await bob.agent.visit(page("id.shop.test"));
  await ann.agent.visit(site.page(`<iframe src="${frame}"></iframe>`, "www.shop.test"));
  await ann.agent.visit(page("elsewhere.test"));
  await soon("the frame's item", () => bob.agent.value("localStorage.last === 'words'"));
});

test("a page that keeps renewing its cookie never takes another member's new token back", async () => {
  await using profile = await started();
  const [ann, bob] = [await profile.member(), await profile.member()];
  await Promise.all([ann.agent.visit(page("shop.test")), bob.agent.visit(page("shop.test"))]);
  await bob.agent.value(
    `let age = 9000; setInterval(() => document.cookie && (document.cookie += "; max-age=" + age++), 20)`,
  );
  for (let token = 0; token < 30; token++) {
    await ann.agent.value(`document.cookie = "session=${token}; max-age=9000"`);
    await soon("the token", () => bob.agent.value(`document.cookie === "session=${token}"`));
    await bob.agent.value("new Promise((done) => setTimeout(done, 500))");
    assert.equal(await ann.agent.value("document.cookie"), `session=${token}`);
  }
});

test("while the keeper is away, a site whose IndexedDB it has says so, but loads in an isolated tab", async () => {
  await using profile = await started();
  const [ann, bob] = [await profile.member(), await profile.member()];
  await signIn(ann.agent, "shop.test", "one");
  await ann.pod.restart();
  await ann.agent.visit(page("other.test"));
  await bob.agent.visit(page("other.test"));
  await inStep(ann, bob);
  await profile.killKeeper();
  assert.match(
    await bob.agent.visit(page("shop.test")),
    /503[^]*could not fetch the site's logins/,
  );
  assert.doesNotMatch(
    await bob.agent.use("open", { url: page("shop.test"), isolated: true }),
    /503/,
  );
  await bob.agent.use("open", { url: page("other.test") });
  await profile.startKeeper();
  await inStep(ann, bob);
  assert.deepEqual(await loginAt(bob.agent, "shop.test"), login("one"));
});

test("an item that is too large stays whole where it was made, and the rest of its site is shared", async () => {
  await using profile = await started();
  const [ann, bob] = [await profile.member(), await profile.member()];
  await Promise.all([ann.agent.visit(page("shop.test")), bob.agent.visit(page("shop.test"))]);
  await ann.agent.value("localStorage.cache = 'x'.repeat(2e6), localStorage.token = 'one'");
  await inStep(ann, bob);
  await soon("the small item", () =>
    bob.agent.value("localStorage.token === 'one' && !localStorage.cache"),
  );
  await bob.agent.value("localStorage.token = 'two'");
  await inStep(bob, ann);
  await ann.pod.restart("SIGKILL");
  await soon("the new token", () => ann.agent.value("localStorage.token === 'two'"));
  assert.equal(await ann.agent.value("localStorage.cache.length"), 2e6);
});

test("with 3,000 cookies, changing one writes a few blocks, whether the profile is named or not", async () => {
  await using profile = await started();
  await using alone = await Standalone.start({ args: siteArgs });
  const [ann, bob] = [await profile.member(), await profile.member()];
  const CHANGES = 10;
  await bob.agent.visit(page("s0.test"));
  for (const [pod, agent] of [
    [ann.pod, ann.agent],
    [alone, agentOf(await alone.cursor())],
  ] as const) {
    for (let host = 29; host >= 0; host--) {
      await agent.visit(page(`s${host}.test`));
      await agent.value(
        "for (let i = 0; i < 100; i++) document.cookie = `c${i}=${'v'.repeat(40)}`",
      );
    }
    const isAgora = (pid: number) => /agora-/.test(procFile(pid, "comm"));
    const pids = [pod.pid, bob.pod.pid, profile.keeperPid].flatMap(processTree).filter(isAgora);
    // The runner's count includes that of the workers which it has waited for.
    // `write_bytes` would count a whole folio of the page cache, up to megabytes, for each small write.
    const written = () =>
      pids.reduce(
        (sum, pid) => sum + Number(/^wchar: (\d+)/m.exec(procFile(pid, "io"))?.[1] ?? 0),
        0,
      );
    const change = async (value: number) => {
      await agent.value(`document.cookie = "c0=change${value}"`);
      const folder = join(pod.stateDir, pod === alone ? "profile" : "profile-copy");
      await soon("the change to be saved", () => savedIn(folder).includes(`change${value}"`));
    };
    const amounts = [];
    for (let value = 0; value < CHANGES; value++) {
      const before = written();
      await change(value);
      amounts.push(written() - before);
    }
    // The first changes overlap with saving the 3,000, and now and then SQLite empties its log.
    const usual = median(amounts);
    assert.ok(usual > 0 && usual < 150_000, `the changes wrote ${amounts.join(", ")} bytes`);
    await pod.restart("SIGKILL");
    assert.match(await agent.value("document.cookie"), /c0=change9\b/);
    assert.equal(await agent.value("document.cookie.split(';').length"), 100);
  }
});

test("a member of an erased profile starts empty, and one with another profile's key gets nothing", async () => {
  await using profile = await started();
  await using other = await started();
  const ann = await profile.member();
  await signIn(ann.agent, "shop.test", "one");
  await ann.pod.end("SIGTERM");

  const stranger = await profile.member(undefined, other);
  assert.match(
    await stranger.agent.refused("open", { url: page("shop.test") }),
    /keeper of the profile .* is away .*has another key.*loads no page/,
  );

  await profile.killKeeper();
  await rm(join(profile.folder, "keeper"), { recursive: true });
  await profile.startKeeper();
  await ann.pod.restart();
  assert.deepEqual(await loginAt(ann.agent, "shop.test"), NONE);
});

test("the released version's folder and its copy open with all their logins, and a copy of another profile with none", async () => {
  const program = join(await builtAt(RELEASED, "dev"), "agora-pod-agent");
  const released = async (from?: Standalone) => {
    const stateDir = await mkdtemp(join(tmpdir(), "agora-"));
    if (from) copyFolder(from, join(stateDir, "profile"));
    const pod = await Standalone.start({ program, args: siteArgs, stateDir });
    return { pod, agent: agentOf(await pod.cursor()) };
  };
  const upgraded = async ({ pod }: Member) => {
    const stateDir = await mkdtemp(join(tmpdir(), "agora-"));
    await pod.end("SIGTERM");
    copyFolder(pod, join(stateDir, "profile-copy"));
    await pod.stop();
    return profile.member(stateDir);
  };
  const holder = await released();
  await signIn(holder.agent, "shop.test", "one");
  // This much makes LevelDB move its log into compressed tables at the next start.
  await holder.agent.value(
    String.raw`localStorage.odd = "\ud800€"; for (let i = 0; i < 8; i++) localStorage["pad" + i] = "pad ".repeat(1e5); 1`,
  );
  await holder.pod.restart();
  await signIn(holder.agent, "mail.test", "held");
  await holder.pod.end("SIGTERM");
  const [copy, stranger] = [await released(holder.pod), await released()];
  await signIn(copy.agent, "mail.test", "copied");
  await signIn(copy.agent, "bank.test", "two");
  await signIn(stranger.agent, "secret.test", "three");

  await using profile = await StandaloneProfile.make(site.browserArgs);
  copyFolder(holder.pod, join(profile.folder, "profile"));
  await holder.pod.stop();
  await profile.startKeeper();
  const first = await profile.member();
  assert.deepEqual(await loginAt(first.agent, "shop.test"), login("one"));
  assert.deepEqual(
    await first.agent.value(String.raw`[localStorage.odd === "\ud800€", localStorage.pad7.length]`),
    [true, 4e5],
  );
  await first.agent.value(
    `document.cookie = "session=; Max-Age=0"; localStorage.clear(); put(null)`,
  );
  await first.pod.end("SIGTERM");

  for (const { agent } of [
    await upgraded(copy),
    await upgraded(stranger),
    await profile.member(),
  ]) {
    assert.deepEqual(await loginAt(agent, "bank.test"), login("two"));
    assert.deepEqual(await loginAt(agent, "mail.test"), login("held"));
    assert.deepEqual(await loginAt(agent, "shop.test"), NONE);
    assert.deepEqual(await loginAt(agent, "secret.test"), NONE);
  }
  assert.doesNotMatch(profile.log, /WARN/);
});
