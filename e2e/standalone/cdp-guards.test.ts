// What a CDP client cannot do, and that one which misbehaves is closed alone.
import assert from "node:assert/strict";
import { mkdir, symlink, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { after, test } from "node:test";
import { Browsing } from "../lib/browsing.ts";
import { BareClient, frame, rawSocket, scripter } from "../lib/cdp.ts";
import { soon } from "../lib/poll.ts";

const browsing = await Browsing.start({ args: ["--deny", "denied.test"] });
const { pod, site } = browsing;
const [ann, bob] = [await scripter(pod, "ann"), await scripter(pod, "bob")];
const [client, other] = [await BareClient.open(ann), await BareClient.open(bob)];
const own = await client.page(site.page("<input type=file>"));
after(() => browsing.stop());

test("it takes the cdp permission, which no cursor has by default, and never a viewer's token", async () => {
  const viewer = await pod.admin.must("POST", "/v1/viewer-tokens", {
    workspace: "default",
    control: true,
  });
  const plain = await pod.cursor({ name: "plain" });
  for (const path of ["cdp", "cdp/json/version"]) {
    for (const [token, status] of [
      [plain.token, 403],
      [viewer.token, 403],
      ["", 401],
    ]) {
      const reply = await fetch(`${pod.url}/v1/workspaces/default/${path}?token=${token}`);
      assert.equal(reply.status, status, `${path}: ${await reply.text()}`);
    }
  }
  assert.match((await ann.api("GET", "W/cdp")).body.error, /this is a WebSocket/);
});

test("another cursor's tabs, frames, workers, contexts and downloads do not exist for a client", async () => {
  await client.send("Target.setDiscoverTargets", { discover: true, filter: [{}] });
  await client.send("Browser.setDownloadBehavior", { behavior: "deny", eventsEnabled: true });
  await other.send("Browser.setDownloadBehavior", { behavior: "allow", eventsEnabled: true });
  const { sessionId: second } = await client.send("Target.attachToBrowserTarget");
  await client.send("Target.setAutoAttach", { autoAttach: true, flatten: true }, second);
  const { browserContextId } = await other.send("Target.createBrowserContext");
  const theirs = await other.page(
    site.page(
      `<iframe src="http://private.test/whoami"></iframe><script>new Worker("/offline-worker.js");
       navigator.serviceWorker.register("/offline-worker.js")</script>`,
      "private.localhost",
    ),
  );
  await theirs.evaluate("void open('/whoami'); location = 'http://private.test/attachment'");
  const { guid } = await soon("their download", () => other.events("Browser.downloadWillBegin")[0]);
  assert.match((await other.send("Agora.getDownload", { guid })).path, /^Downloads\//);
  const { targetInfos } = await other.send("Target.getTargets", { filter: [{}] });
  const targets = targetInfos.filter(({ type }: any) => type !== "browser");
  assert.ok(targets.length >= 5);

  // A page's session takes these commands too.
  for (const session of [undefined, second, own.sessionId]) {
    await client.send("Target.getTargets", { filter: [{}] }, session);
    await client.send("Target.getBrowserContexts", {}, session);
    for (const { targetId } of targets) {
      for (const method of ["attachToTarget", "closeTarget", "activateTarget", "getTargetInfo"]) {
        const refusal = await client.refusal(
          `Target.${method}`,
          { targetId, flatten: true },
          session,
        );
        assert.match(refusal, /No target/);
      }
      await client.refusal("Browser.getWindowForTarget", { targetId }, session);
    }
    for (const method of [
      "Target.createTarget",
      "Target.disposeBrowserContext",
      "Storage.getCookies",
    ]) {
      await client.refusal(method, { browserContextId, url: "" }, session);
    }
    await client.refusal("Target.detachFromTarget", { sessionId: theirs.sessionId }, session);
    await client.refusal("Agora.getDownload", { guid }, session);
    await client.refusal("Browser.cancelDownload", { guid }, session);
  }
  const heard = client.heard.join();
  for (const secret of [
    "private",
    browserContextId,
    guid,
    ...targets.map((target: any) => target.targetId),
  ]) {
    assert.ok(!heard.includes(secret), secret);
  }
  await client.refusal("Runtime.evaluate", { expression: "1" }, theirs.sessionId);
  assert.equal(await theirs.evaluate("1 + 1"), 2);
});

test("what would reach the whole browser is refused on every session, with the cause", async () => {
  const refused: [string, object, RegExp][] = [
    ["Browser.close", {}, /does not allow 'Browser.close'/],
    ["Browser.crash", {}, /does not allow/],
    ["Browser.executeBrowserCommand", { commandId: "closeTabSearch" }, /does not allow/],
    ["Target.exposeDevToolsProtocol", { targetId: own.targetId }, /does not allow/],
    ["Target.sendMessageToTarget", { message: "{}" }, /does not allow/],
    ["Target.attachToTarget", { targetId: own.targetId }, /flatten/],
    ["Extensions.loadUnpacked", { path: "/" }, /does not allow/],
    [
      "Network.loadNetworkResource",
      { url: "file:///etc/hostname" },
      /does not allow|cannot be opened/,
    ],
    ["Input.setIgnoreInputEvents", { ignore: true }, /does not allow/],
    ["Target.createBrowserContext", { proxyServer: "direct://" }, /network rules/],
    ["Target.createBrowserContext", { proxyBypassList: "*" }, /network rules/],
    [
      "Storage.clearDataForOrigin",
      { origin: "*", storageTypes: "all" },
      /sign every cursor out|does not allow/,
    ],
    ["Storage.clearCookies", {}, /sign every cursor out/],
    ["Network.clearBrowserCookies", {}, /sign every cursor out|does not allow/],
    ["Browser.grantPermissions", { permissions: ["clipboardReadWrite"] }, /name an origin/],
  ];
  for (const [method, params, cause] of refused) {
    assert.match(await client.refusal(method, params), cause);
    assert.match(await client.refusal(method, params, own.sessionId), cause);
  }
  for (const method of ["Fetch.enable", "Tracing.start", "Security.setIgnoreCertificateErrors"]) {
    assert.match(await client.refusal(method), /for the whole browser/);
  }
  // Control and T, with the code that would take it to the browser's own shortcuts.
  const { items: before } = await pod.admin.must("GET", "W/tabs");
  const key = {
    modifiers: 2,
    key: "t",
    code: "KeyT",
    windowsVirtualKeyCode: 84,
    nativeVirtualKeyCode: 28,
  };
  await client.send("Input.dispatchKeyEvent", { type: "rawKeyDown", ...key }, own.sessionId);
  await client.send("Input.dispatchKeyEvent", { type: "keyUp", ...key }, own.sessionId);
  assert.equal((await pod.admin.data("browser_tabs")).items.length, before.length);
});

test("no way leads to a file: or chrome: page, or past the network rules", async () => {
  for (const url of [
    "file:///etc",
    " FILE:/etc",
    "fi\tle:///",
    "chrome://version",
    "about:version",
    "view-source:file:///",
    "devtools://a",
    "blob:file:///a",
    "/etc",
  ]) {
    await client.refusal("Target.createTarget", { url });
    await client.refusal("Page.navigate", { url }, own.sessionId);
    await client.refusal("Fetch.continueRequest", { url, requestId: "1" }, own.sessionId);
  }
  const { browserContextId } = await client.send("Target.createBrowserContext");
  for (const context of [undefined, browserContextId]) {
    const { sessionId, targetId } = await client.page("about:blank", context);
    const denied = await client.send(
      "Page.navigate",
      { url: "http://denied.test/denied" },
      sessionId,
    );
    assert.match(denied.errorText, /net::ERR/);

    await client.send("Fetch.enable", {}, sessionId);
    client.heard.length = 0;
    const navigating = client.send("Page.navigate", { url: "http://site.test/" }, sessionId);
    const { requestId } = await soon("the request", () => client.events("Fetch.requestPaused")[0]);
    const responseHeaders = [{ name: "location", value: "file:///etc/hostname" }];
    await client.send(
      "Fetch.fulfillRequest",
      { requestId, responseCode: 302, responseHeaders },
      sessionId,
    );
    assert.match((await navigating).errorText, /UNSAFE_REDIRECT/);
    await client.send("Target.closeTarget", { targetId });
  }
  assert.ok(!site.requests.includes("/denied"));
});

test("a client is shown neither the PDF viewer's own frame nor a page of the browser that a person opens", async () => {
  const { sessionId, targetId } = await client.page("http://site.test/plain.html");
  const attach = { autoAttach: true, flatten: true, waitForDebuggerOnStart: true };
  await client.send("Target.setAutoAttach", attach, sessionId);
  client.heard.length = 0;
  await client.send("Page.navigate", { url: "http://site.test/invoice.pdf" }, sessionId);
  await soon("the viewer", async () => /PDF/.test(await ann.tool("browser_snapshot")));
  await client.send("Target.getTargets");
  assert.doesNotMatch(client.heard.join(), /"url":"chrome-extension/);
  assert.deepEqual(client.events("Target.attachedToTarget"), []);

  await client.send("Page.navigate", { url: "http://site.test/plain.html" }, sessionId);
  await client.send("Page.enable", {}, sessionId);
  await client.send(
    "Page.addScriptToEvaluateOnNewDocument",
    { source: "setTimeout(() => document.title = 'Ran', 0)" },
    sessionId,
  );
  await client.send("Page.bringToFront", {}, sessionId);
  await pod.admin.tool("desktop_click", { x: 640, y: 62 });
  await pod.admin.tool("desktop_type", { text: "chrome://version\n" });
  await soon("the page", async () => /"About Version"/.test(await pod.admin.tool("browser_tabs")));
  assert.match(
    await client.refusal("Runtime.evaluate", { expression: "1" }, sessionId),
    /not found/,
  );
  await client.refusal("Target.attachToTarget", { targetId, flatten: true });
  await ann.tool("browser_navigate", { url: "http://site.test/plain.html" });
  const again = await soon("the tab", () =>
    client.send("Target.attachToTarget", { targetId, flatten: true }),
  );
  const { entries } = await client.send("Page.getNavigationHistory", {}, again.sessionId);
  assert.deepEqual(
    entries.map(({ url }: any) => url),
    ["http://site.test/plain.html"],
  );
});

test("a page gets only the files that its cursor may read", async () => {
  await mkdir(join(pod.home, "Uploads"), { recursive: true });
  await writeFile(join(pod.home, "Uploads/ok.txt"), "Fine");
  await writeFile(join(pod.home, "notes.txt"), "Private");
  await symlink(join(pod.stateDir, "admin.token"), join(pod.home, "Uploads/link"));
  const input = { expression: "document.querySelector('input')" };
  const { objectId } = (await client.send("Runtime.evaluate", input, own.sessionId)).result;
  for (const file of [
    join(pod.stateDir, "admin.token"),
    "notes.txt",
    "Uploads/../notes.txt",
    "Uploads/link",
    "Uploads",
  ]) {
    const files = ["Uploads/ok.txt", file];
    assert.match(
      await client.refusal("DOM.setFileInputFiles", { objectId, files }, own.sessionId),
      /cannot upload/,
    );
  }
  for (const data of [
    { items: [], files: ["Uploads/ok.txt"] },
    { items: [{ mimeType: "text/uri-list", data: "file:///etc" }] },
  ]) {
    const drop = { type: "drop", x: 1, y: 1, data: { ...data, dragOperationsMask: 1 } };
    assert.match(
      await client.refusal("Input.dispatchDragEvent", drop, own.sessionId),
      /file: page/,
    );
  }
  await client.send(
    "DOM.setFileInputFiles",
    { objectId, files: ["Uploads/ok.txt"] },
    own.sessionId,
  );
  assert.equal(await own.evaluate(`${input.expression}.files[0].text()`), "Fine");
});

test("a malformed client is closed alone, and told why", async () => {
  for (const [message, code] of [
    ["nonsense", 1007],
    ['{"method":"A.b"}', 1007],
    [new Uint8Array(2), 1003],
  ] as const) {
    const bad = await BareClient.open(ann);
    bad.socket.send(message);
    const closed = await bad.closed;
    assert.equal(closed.code, code);
    assert.match(closed.reason, /CDP/);
  }
  const endless = await rawSocket(ann);
  endless.write(frame("", 0x81, 2 ** 40));
  assert.match(Buffer.concat(await endless.toArray()).toString(), /over 72 MiB/);

  // This is JSON, but deeper than Chromium reads.
  const deep = JSON.parse(`${"[".repeat(1000)}${"]".repeat(1000)}`);
  await client.refusal("Runtime.evaluate", { expression: "1", deep }, own.sessionId);
  const withNumber = (number: string) => ({
    expression: '"\\\\", "[1e400"',
    number: (JSON as any).rawJSON(number),
  });
  for (const number of ["1e400", "-1E+400", "9".repeat(400)]) {
    assert.match(
      await client.refusal("Runtime.evaluate", withNumber(number), own.sessionId),
      /out of range/,
    );
  }
  for (const number of ["1e-400", "-1.5e300", "9".repeat(30)]) {
    await client.send("Runtime.evaluate", withNumber(number), own.sessionId);
  }
  assert.equal(await own.evaluate("'half \\ud83d'.length"), 6);
});

test("a client that floods or stops reading is closed alone", async () => {
  const flooder = await BareClient.open(bob);
  const page = await flooder.page("about:blank");
  const never = {
    expression: "new Promise((resolve) => (self.kept ??= []).push(resolve))",
    awaitPromise: true,
  };
  for (let count = 0; count < 3000; count++)
    void flooder.attempt("Runtime.evaluate", never, page.sessionId);
  assert.equal(await own.evaluate("1 + 1"), 2);
  assert.match((await flooder.closed).reason, /too many commands/);

  const deaf = await rawSocket(bob);
  const send = (method: string, params: object, sessionId?: string) =>
    deaf.write(frame(JSON.stringify({ id: 1, method, params, sessionId })));
  send("Target.attachToTarget", { targetId: page.targetId, flatten: true });
  const sessionId = await soon("a session", () => /"sessionId":"(\w+)"/.exec(deaf.read())?.[1]);
  send("Runtime.enable", {}, sessionId);
  send("Runtime.addBinding", { name: "say" }, sessionId);
  send(
    "Runtime.evaluate",
    { expression: "for (let n = 0; n < 80; n++) say('x'.repeat(2 ** 20))" },
    sessionId,
  );
  await soon("its end", () => {
    send("Browser.getVersion", {});
    return deaf.destroyed;
  });
  assert.equal(await own.evaluate("1 + 1"), 2);
});
