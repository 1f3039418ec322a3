// Scrolling at a point and enlarging an area, which are in the same pixels as clicks.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { Browsing } from "../lib/browsing.ts";
import { inspect } from "../lib/x-desktop.ts";

const browsing = await Browsing.start();
const agent = await browsing.agent();
after(() => browsing.stop());

const PAGE = browsing.site.page(`<body style="margin:0;height:9000px">
  <div id=box style="position:absolute;left:600px;top:300px;width:200px;height:200px;overflow:auto"><p style="height:900px">List</div>
  <div style="position:absolute;left:100px;top:600px;width:50px;height:50px;background:#f00;border-right:50px solid #00f"></div>`);
const HALVES = "%[hex:p{20,20}] %[hex:p{w-20,h-20}]";
const picture = async (input: object, format: string) =>
  inspect({ data: null, ...(await agent.send("browser_screenshot", input)) }, format);

test("the wheel moves what is under its point", async () => {
  await agent.visit(PAGE);
  assert.match(await agent.use("scroll", { x: 700, y: 400, dy: 120 }), /dx=0, dy=120/);
  await agent.use("scroll", { x: 20, y: 20, dy: 50 });
  await assert.rejects(agent.use("scroll", { x: 9000, y: 20, dy: 50 }), /outside the viewport/);
  await assert.rejects(agent.use("scroll", { x: 20, dy: 50 }), /both x and y/);
  assert.deepEqual(await agent.value("[box.scrollTop, scrollY]"), [120, 50]);
});

test("a zoom enlarges its area of a scrolled page, and leaves the points as they were", async () => {
  await agent.visit(PAGE);
  await agent.value("scrollTo(0, 500)");
  assert.equal(
    await picture({ zoom: [100, 100, 200, 150] }, `%wx%h ${HALVES}`),
    "1000x500 FF0000 0000FF",
  );
  for (const zoom of [
    [200, 100, 100, 150],
    [-1, 0, 9, 9],
    [5000, 0, 5100, 50],
  ])
    await assert.rejects(agent.use("screenshot", { zoom }), /an area in the viewport/);

  await agent.use("emulate", { width: 3000, height: 1800 });
  await agent.value("scrollTo(0, 0)");
  const scale = Number(await picture({}, "%h")) / 1800;
  const zoom = [105, 605, 195, 645].map((edge) => edge * scale);
  assert.equal(await picture({ zoom }, HALVES), "FF0000 0000FF");
  await agent.use("scroll", { x: 700 * scale, y: 400 * scale, dy: 60 });
  assert.equal(await agent.value("box.scrollTop"), 60);
});
