// The file tools, through the official MCP client, as an agent that has nothing else uses them.
import assert from "node:assert/strict";
import { copyFile, mkdir, readFile, symlink, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { after, test } from "node:test";
import { Mcp, run } from "../lib/peers.ts";
import { Standalone } from "../lib/standalone.ts";
import { inspect } from "../lib/x-desktop.ts";

const pod = await Standalone.start();
const cursor = await pod.cursor();
const mcp = await Mcp.agora(pod.url, cursor.token);
after(async () => {
  await mcp.client.close();
  await pod.stop();
});
const at = (path: string) => join(pod.home, path);
const refusal = async (tool: string, input: object) =>
  (await cursor.attempt(tool, input)).body.error;

async function allParts(tool: string, path: string): Promise<string> {
  let whole = "";
  for (let page = 1; ; page++) {
    const part = await mcp.call(tool, { path, page });
    assert.ok(Buffer.byteLength(part) <= 12_000);
    whole += part.replace(/\n\[Part \d+ of .*\]$/, "");
    if (!part.endsWith(`Next: page=${page + 1}]`)) return whole;
  }
}

test("a long text is written, and read back exactly in parts, by any spelling of its path", async () => {
  const text =
    "ünï ".repeat(9000) + Array.from({ length: 4000 }, (_, n) => `line ${n}\r\n`).join("");
  await mcp.call("file_write", { path: "~/notes/long.txt", text });
  assert.equal(await readFile(at("notes/long.txt"), "utf8"), text);
  assert.equal(await allParts("file_read", at("notes/long.txt")), text);
  assert.match(
    await refusal("file_read", { path: "./notes/long.txt", page: 99 }),
    /page must be 1 to \d+/,
  );
  assert.match(
    await mcp.call("file_write", { path: "notes/long.txt", text: "short" }),
    /in place of the old/,
  );
  assert.match(
    await refusal("file_read", { path: "notes/long.txt", page: 2 }),
    /page must be 1 to 1/,
  );
});

test("text with a byte order mark reads as clean text does, and other bytes get a message", async () => {
  await writeFile(at("bom.csv"), "\ufeffcafé");
  await writeFile(at("wide.csv"), Buffer.from("\ufeffcafé", "utf16le"));
  await writeFile(at("old.csv"), Buffer.from("café", "latin1"));
  await writeFile(at("empty"), "");
  for (const path of ["bom.csv", "wide.csv"])
    assert.equal(await mcp.call("file_read", { path }), "café");
  assert.match(await mcp.call("file_read", { path: "old.csv" }), /not all UTF-8/);
  assert.match(await mcp.call("file_read", { path: "empty" }), /is empty/);
  await copyFile("/bin/true", at("program"));
  await writeFile(at("broken.pdf"), "%PDF-1.4 and no more");
  await run("truncate", ["--size=40M", at("huge")]);
  await run("mkfifo", [at("pipe")]);
  const causes = {
    program: /not text/,
    "broken.pdf": /pdftotext said/,
    huge: /32 MiB/,
    pipe: /a pipe/,
    nothing: /no such file/,
    "~": /folder/,
  };
  for (const [path, cause] of Object.entries(causes))
    assert.match(await refusal("file_read", { path }), cause);
});

test("a picture is shown at a size that models take, and a damaged one is never passed on", async () => {
  await run("convert", ["-size", "40x30", "xc:red", at("small.webp")]);
  await run("convert", ["-size", "3000x1500", "xc:blue", at("large.jpg")]);
  const show = async (path: string) =>
    inspect((await cursor.attempt("file_read", { path })).body, "%wx%h");
  assert.equal(await show("small.webp"), "40x30");
  assert.equal(await show("large.jpg"), "2000x1000");
  await run("convert", ["-size", "99x99", "plasma:", at("cut.png")]);
  await run("truncate", ["--size=500", at("cut.png")]);
  assert.match(await refusal("file_read", { path: "cut.png" }), /damaged/);
});

test("a folder is listed whole, and no name can pass for another entry", async () => {
  await mkdir(at("many/sub"), { recursive: true });
  for (let n = 0; n < 600; n++) await writeFile(at(`many/file${n}`), "abc");
  await writeFile(at("many/z\nfake"), "");
  const lines = (await allParts("file_list", "many")).split("\n");
  assert.equal(lines.length, 602);
  assert.match(lines[0]!, /^"sub" folder /);
  assert.match(lines[11]!, /^"file10" 3 bytes 20\d\d-/);
});

test("each cursor keeps its limits", async () => {
  await writeFile(at("private.txt"), "secret ".repeat(5000));
  await mkdir(at("Downloads"), { recursive: true });
  await symlink("../private.txt", at("Downloads/link.txt"));
  await mcp.call("file_read", { path: "private.txt" });
  const reader = await pod.cursor({ permissions: ["browser"] });
  await reader.tool("file_write", { path: "Uploads/a.txt", text: "a" });
  assert.deepEqual((await reader.tool("file_list")).match(/"\w+"/g), ['"Downloads"', '"Uploads"']);
  for (const path of [
    "private.txt",
    "Downloads/../private.txt",
    "Downloads/link.txt",
    "/etc/passwd",
  ]) {
    assert.equal((await reader.attempt("file_read", { path, page: 2 })).status, 403, path);
    if (!path.includes("link"))
      assert.equal((await reader.attempt("file_write", { path, text: "" })).status, 403, path);
  }
  assert.equal((await cursor.attempt("file_read", { path: "../admin.token" })).status, 403);
  const talker = await pod.cursor({ permissions: ["message"] });
  assert.equal((await talker.attempt("file_list")).status, 403);
});
