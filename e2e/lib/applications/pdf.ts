// A PDF that Chromium prints, and a site that serves it both as a file and in pdf.js.
import { once } from "node:events";
import { readFile, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { extname, join } from "node:path";
import { cached, CHROMIUM, run } from "../peers.ts";
import { type Application, LOOPBACK_ONLY, temporaryFolder } from "./application.ts";

const PDFJS = "pdfjs-dist@6.5.438";
const TYPES: Record<string, string> = {
  ".css": "text/css",
  ".mjs": "text/javascript",
  ".svg": "image/svg+xml",
};

/** The package has the viewer as a component, and leaves the page around it to the site. */
const VIEWER = `<!doctype html>
<html lang="en">
<title>Document</title>
<link rel="stylesheet" href="/web/pdf_viewer.css">
<style>
  body { margin: 0; background: #ccc }
  nav { height: 40px }
  #container { position: absolute; inset: 40px 0 0; overflow: auto }
</style>
<nav>
  <button id="previous">Previous page</button>
  <button id="next">Next page</button>
  <label>Page <input id="number" type="number" value="1" min="1"></label>
</nav>
<div id="container"><div class="pdfViewer"></div></div>
<script type="module">
  const pdfjs = await import("/build/pdf.mjs");
  const { EventBus, PDFLinkService, PDFViewer } = await import("/web/pdf_viewer.mjs");
  pdfjs.GlobalWorkerOptions.workerSrc = "/build/pdf.worker.mjs";
  const eventBus = new EventBus();
  const linkService = new PDFLinkService({ eventBus });
  const viewer = new PDFViewer({ container, eventBus, linkService });
  linkService.setViewer(viewer);
  previous.onclick = () => viewer.previousPage();
  next.onclick = () => viewer.nextPage();
  number.onchange = () => (viewer.currentPageNumber = number.valueAsNumber);
  eventBus.on("pagechanging", ({ pageNumber }) => (number.value = pageNumber));
  const pdf = await pdfjs.getDocument({ url: "/document.pdf" }).promise;
  viewer.setDocument(pdf);
  linkService.setDocument(pdf);
</script>`;

/** Has Chromium print a PDF with one page for each piece of HTML. */
export async function printPdf(pages: string[]): Promise<Buffer> {
  await using cleanup = new AsyncDisposableStack();
  const folder = await temporaryFolder(cleanup, "pdf");
  const source = join(folder, "document.html");
  const printed = join(folder, "document.pdf");
  const style =
    "<style>body { font-family: sans-serif } section + section { break-before: page }</style>";
  const sections = pages.map((html) => `<section>${html}</section>`).join("");
  await writeFile(
    source,
    `<!doctype html><meta charset="utf-8"><title>Document</title>${style}${sections}`,
  );
  await run(CHROMIUM, [
    "--headless",
    "--no-sandbox",
    ...LOOPBACK_ONLY,
    `--user-data-dir=${join(folder, "profile")}`,
    "--no-pdf-header-footer",
    `--print-to-pdf=${printed}`,
    source,
  ]);
  return await readFile(printed);
}

export interface PdfSite extends Application {
  /** The address of the file itself, which Chromium shows in its own viewer. `url` shows it in pdf.js. */
  readonly fileUrl: string;
}

export async function startPdfSite(pdf: Buffer): Promise<PdfSite> {
  const installed = await cached(PDFJS, (folder) =>
    run("npm", [
      "install",
      "--prefix",
      folder,
      "--ignore-scripts",
      "--no-audit",
      "--omit=optional",
      PDFJS,
    ]),
  );
  async function content(path: string): Promise<[type: string, body: string | Buffer]> {
    if (path === "/") return ["text/html; charset=utf-8", VIEWER];
    if (path === "/document.pdf") return ["application/pdf", pdf];
    const file = await readFile(join(installed, "node_modules/pdfjs-dist", path));
    return [TYPES[extname(path)] ?? "application/octet-stream", file];
  }
  const server = createServer((request, response) =>
    content(new URL(request.url!, "http://127.0.0.1").pathname).then(
      ([type, body]) => response.writeHead(200, { "content-type": type }).end(body),
      () => response.writeHead(404).end(),
    ),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/`;
  return {
    url,
    fileUrl: `${url}document.pdf`,
    async [Symbol.asyncDispose]() {
      server.close();
      server.closeAllConnections();
    },
  };
}
