// An agent reads a figure from the second page of a PDF that Chromium printed, in both of the common viewers.
import assert from "node:assert/strict";
import { randomInt } from "node:crypto";
import { after, test } from "node:test";
import { loopbackWorkspace } from "../lib/applications/application.ts";
import { Job } from "../lib/applications/job.ts";
import { printPdf, startPdfSite } from "../lib/applications/pdf.ts";

const DUE = `${randomInt(100, 1000)}.${randomInt(10, 100)}`;
const site = await startPdfSite(
  await printPdf([
    "<h1>Invoice 7</h1><p>Last year's amount was 12.00.</p>",
    `<h2>Totals</h2><p>The amount due is <b>${DUE}</b> euros.</p>`,
    "<h2>Terms</h2><p>A late payment costs 40.00 more.</p>",
  ]),
);
after(() => site[Symbol.asyncDispose]());
const pod = await loopbackWorkspace();
after(() => pod.stop());
const job = await Job.start(pod);

const amountDue = (text: string) => /amount due is\s+([\d.]+)\s+euros/.exec(text)?.[1];

test("in Chromium's viewer, the figure is read under its page's number, and is found", async () => {
  await job.agent.visit(site.fileUrl);
  const [, first, second, third] = (await job.read(/amount due/)).split(/^\[PDF page \d of 3\]$/m);
  assert.match(first!, /Invoice 7/);
  assert.equal(amountDue(second!), DUE);
  assert.match(third!, /late payment/);
  assert.equal(amountDue(await job.agent.use("find", { query: "amount due" })), DUE);
});

test("in pdf.js, the figure is read after turning the page, and is found", async () => {
  await job.agent.visit(site.url);
  await job.read(/Invoice 7/);
  await job.click("Next page");
  const page = await job.read(/amount due/);
  assert.match(page, /"Page" value="2"/);
  assert.equal(amountDue(page), DUE);
  assert.equal(amountDue(await job.agent.use("find", { query: "amount due" })), DUE);
});
