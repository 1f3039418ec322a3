// Builds every HTML page in this folder. Nothing is inlined, as the Content Security Policy allows only our own files.
import { globSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { defineConfig, type Plugin } from "vite";

const root = import.meta.dirname;

/** Writes `FILE.gz` beside each file, so the gateway compresses nothing at run time. */
const precompress: Plugin = {
  name: "precompress",
  writeBundle({ dir = "" }, bundle) {
    for (const name of Object.keys(bundle)) {
      const file = join(dir, name);
      writeFileSync(`${file}.gz`, gzipSync(readFileSync(file), { level: 9 }));
    }
  },
};

/** `npm run dashboard` serves these sources in front of a running gateway. */
const gateway = { target: process.env.AGORA_URL, ws: true };

export default defineConfig({
  root,
  plugins: [precompress],
  server: { proxy: { "/v1/": gateway, "/auth/": gateway, "/mcp": gateway } },
  build: {
    assetsInlineLimit: 0,
    modulePreload: { polyfill: false },
    rolldownOptions: { input: globSync(join(root, "*.html")) },
  },
});
