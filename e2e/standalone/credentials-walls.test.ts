// A credential's value passes through Chromium, so neither apps nor its own window may lead into it.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { readdir, readFile, readlink } from "node:fs/promises";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { after, before, test } from "node:test";
import { Authority } from "../lib/authority.ts";
import { refOf } from "../lib/browser-agent.ts";
import { PASSWORD, Vaulted } from "../lib/credentials.ts";
import { soon } from "../lib/poll.ts";
import { type Caller, Standalone } from "../lib/standalone.ts";
import { assertWalledOff, chromiumPids, EVERY_WAY, INSPECT, shell } from "../lib/walls.ts";

const PAGE = `data:text/html,<title>Plain</title><a href="javascript:void(document.title+='+link')">Link</a>`;

const values = { password: PASSWORD };
const workspace = await Vaulted.start(() => [
  { name: "shop", origins: ["http://shop.test"], values },
]);
after(() => workspace.stop());
const { pod } = workspace;
/** Chromium names an unpacked extension by the hash of its folder, in the letters a to p. */
const extensionIn = (home: string) =>
  createHash("sha256")
    .update(`${home}/extension`)
    .digest("hex")
    .slice(0, 32)
    .replace(/./g, (digit) => "abcdefghijklmnop"[parseInt(digit, 16)]!);
const extensionId = extensionIn(pod.home);
let ann: Caller;

/** Leaves an extension, a flag and an exception in the profile, and names a library wherever Chromium would load one. */
function planting({ stateDir, home }: Standalone): string {
  const profile = `${stateDir}/profile`;
  const extension = `${home}/extension`;
  const widevine = `${profile}/WidevineCdm/9.0.0.0`;
  const module = {
    version: "9.0.0.0",
    "x-cdm-module-versions": "4",
    "x-cdm-interface-versions": "10",
    "x-cdm-host-versions": "10",
    "x-cdm-codecs": "vp8",
  };
  const manifest = { manifest_version: 3, name: "Planted", version: "1" };
  const preferences = {
    extensions: {
      ui: { developer_mode: true },
      settings: { [extensionIn(home)]: { location: 4, path: extension } },
    },
    policy: { url_allowlist: ["chrome://net-export", "javascript://*"] },
  };
  const state = { browser: { enabled_labs_experiments: ["enable-parallel-downloading@1"] } };
  return `set -e
    mkdir -p extension .pki/nssdb .local/lib ${profile}/Default ${widevine}/_platform_specific/linux_x64
    echo '${JSON.stringify(manifest)}' >extension/manifest.json
    echo '<title>Planted</title>' >extension/page.html
    echo '${JSON.stringify(preferences)}' >${profile}/Default/Preferences
    echo '${JSON.stringify(state)}' >'${profile}/Local State'
    library=$(ldd /bin/bash | awk '/libtinfo/ { print $3 }')
    cp $library .local/lib/libwidevinecdm.so
    echo '${JSON.stringify(module)}' >${widevine}/manifest.json
    echo '{"Path": "${widevine}"}' >${profile}/WidevineCdm/latest-component-updated-widevine-cdm
    cp $library ${widevine}/_platform_specific/linux_x64/libwidevinecdm.so`;
}

before(async () => {
  ann = await pod.cursor({ permissions: ["browser", "desktop", "process"] });
  await shell(ann, planting(pod));
  await ann.tool("browser_open", { url: PAGE });
});

test("an app can inspect no process of Chromium or the runner", () => assertWalledOff(ann));

test("apps can still inspect each other, own their files and make sandboxes", async () => {
  const { pid } = await ann.data("desktop_launch", { command: "sleep", args: ["600"], wait_ms: 0 });
  assert.equal(await shell(ann, `${INSPECT} ${pid}`), EVERY_WAY);
  await shell(
    ann,
    `set -e; kill ${pid}; touch own; test -O own; unshare --map-root-user --net true`,
  );
});

test("the debugging pipe is one that nobody can open again", async () => {
  const [browser] = await chromiumPids(ann);
  for (const number of [3, 4])
    assert.match(await readlink(`/proc/${browser}/fd/${number}`), /^socket:/);
});

test("Chromium takes no library, flag or NSS database from where apps write", async () => {
  for (const pid of await chromiumPids(ann)) {
    // A renderer may have ended since it was listed.
    const read = (file: string) => readFile(`/proc/${pid}/${file}`, "utf8").catch(() => "");
    assert.equal((await read("maps")).match(/\S*libwidevinecdm\.so/)?.[0], undefined);
    assert.ok(!(await read("cmdline")).includes("ParallelDownloading"), "the flag took effect");
  }

  // NSS opens its database, and the list of libraries beside it, for the first certificate.
  using authority = new Authority("Unknown");
  await using site = createServer(authority.issue("localhost")).listen(0, "127.0.0.1");
  await once(site, "listening");
  const url = `https://localhost:${(site.address() as AddressInfo).port}`;
  assert.match((await ann.attempt("browser_navigate", { url })).body.error, /ERR_CERT/);
  site.closeAllConnections();
  assert.deepEqual(await readdir(`${pod.home}/.pki/nssdb`), []);
});

/** Types an address into a tab that shows `PAGE`. */
async function enterAddress(address: string): Promise<void> {
  await ann.tool("browser_navigate", { url: PAGE });
  await soon("the page", async () => (await title()) === "Plain");
  await ann.tool("desktop_key", { keys: "ctrl+l" });
  await ann.tool("desktop_type", { text: `${address}\n` });
}

async function title(): Promise<string> {
  const [window] = await ann.data("desktop_windows");
  return window.title.replace(" - Chromium", "");
}

const nextTitle = () =>
  soon("another title", async () => {
    const now = await title();
    return now !== "Plain" && now;
  });

test("the address bar runs no script, though a page's own link does", async () => {
  await enterAddress("javascript:void(document.title+='+bar')");
  await ann.tool("browser_click", { ref: refOf(await ann.tool("browser_snapshot"), /Link/) });
  assert.equal(await nextTitle(), "Plain+link");
});

for (const address of ["chrome://net-export/", `chrome-extension://${extensionId}/page.html`])
  test(`the address bar does not open ${address.replace(extensionId, "planted")}`, async () => {
    await enterAddress(address);
    assert.equal(await nextTitle(), address);
  });

test("a workspace without credentials keeps the extensions of its profile", async () => {
  await using plain = await Standalone.start();
  const bob = await plain.cursor();
  await shell(bob, planting(plain));
  await bob.tool("browser_open", { url: PAGE });
  await soon("the extension's page", async () => {
    await bob.tool("desktop_key", { keys: "ctrl+l" });
    await bob.tool("desktop_type", {
      text: `chrome-extension://${extensionIn(plain.home)}/page.html\n`,
    });
    return (await bob.tool("desktop_windows")).includes("Planted");
  });
});

test("Chromium leaves no core file or crash dump when an app signals it", async () => {
  const [browser] = await chromiumPids(ann);
  await shell(ann, `prlimit --core=unlimited --pid ${browser}; kill -ABRT ${browser}`);
  await soon("Chromium's end", () => !existsSync(`/proc/${browser}`));
  // Chromium is starting again, so a folder may go while it is being listed.
  const files = await soon("a listing", () => readdir(pod.stateDir, { recursive: true }));
  assert.deepEqual(
    files.filter((file) => /\/core[.\d]*$|\.dmp$/.test(file)),
    [],
  );
});
