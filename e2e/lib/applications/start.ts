// Usage: node e2e/lib/applications/start.ts gitea|jupyterlab|code-server|pdf
// Runs one of the applications that the tests use, for trying things by hand, until it is interrupted.
import { once } from "node:events";
import type { Application } from "./application.ts";
import { startCodeServer } from "./code-server.ts";
import { startGitea } from "./gitea.ts";
import { startJupyterLab } from "./jupyterlab.ts";
import { printPdf, startPdfSite } from "./pdf.ts";

const PAGES = [
  "<h1>Report</h1>",
  "<h2>Totals</h2><p>The amount due is 418.20.</p>",
  "<h2>Terms</h2>",
];
const STARTERS: Record<string, () => Promise<Application>> = {
  gitea: startGitea,
  jupyterlab: startJupyterLab,
  "code-server": () =>
    startCodeServer({ "greet.py": 'def greet(name):\n    return "Hello " + name\n' }),
  pdf: async () => startPdfSite(await printPdf(PAGES)),
};

const start = STARTERS[process.argv[2] ?? ""];
if (!start) throw new Error(`name one of: ${Object.keys(STARTERS).join(", ")}`);
await using application = await start();
for (const [name, value] of Object.entries(application)) {
  if (typeof value === "string") console.log(`${name}: ${value}`);
}
await Promise.race([once(process, "SIGINT"), once(process, "SIGTERM")]);
