// A Python index and an npm registry, each with the one package `greeting`.
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempDisposableSync, readFileSync, writeFileSync } from "node:fs";
import type { RequestListener } from "node:http";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";

export const GREETING = "Hello from the package";

/** Runs `command` in a folder that holds `files`, and gives the file `archive` that it makes. */
function pack(files: Record<string, string>, command: string): Buffer {
  using folder = mkdtempDisposableSync(join(tmpdir(), "package-"));
  for (const [name, content] of Object.entries(files)) {
    const path = join(folder.path, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, content);
  }
  execFileSync("sh", ["-c", command], { cwd: folder.path });
  return readFileSync(join(folder.path, "archive"));
}

function serving(paths: Record<string, [type: string, body: string | Buffer]>): RequestListener {
  return (request, response) => {
    const found = paths[request.url ?? ""];
    if (found) response.setHeader("content-type", found[0]).end(found[1]);
    else response.writeHead(404).end();
  };
}

export function pythonIndex(): RequestListener {
  const name = "greeting-1.0-py3-none-any.whl";
  const files = {
    "greeting.py": `print("${GREETING}")\n`,
    "greeting-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: greeting\nVersion: 1.0\n",
    "greeting-1.0.dist-info/WHEEL":
      "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    "greeting-1.0.dist-info/RECORD": "",
  };
  const wheel = pack(files, "python3 -m zipfile --create archive greeting*");
  return serving({
    "/simple/greeting/": ["text/html", `<!doctype html><a href="/${name}">${name}</a>`],
    [`/${name}`]: ["application/octet-stream", wheel],
  });
}

export function npmRegistry(origin: string): RequestListener {
  const manifest = { name: "greeting", version: "1.0.0" };
  const files = {
    "package/package.json": JSON.stringify(manifest),
    "package/index.js": `console.log("${GREETING}");\n`,
  };
  const tarball = pack(files, "tar --create --gzip --file archive package");
  const listing = {
    name: manifest.name,
    "dist-tags": { latest: manifest.version },
    versions: { [manifest.version]: { ...manifest, dist: { tarball: `${origin}/greeting.tgz` } } },
  };
  return serving({
    "/greeting": ["application/json", JSON.stringify(listing)],
    "/greeting.tgz": ["application/octet-stream", tarball],
  });
}
