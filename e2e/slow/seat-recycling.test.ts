// Input seats are handed on many times without harm to the apps that know them.
import { test } from "node:test";
import { recycleSeats } from "../lib/seats.ts";
import { Desk } from "../lib/x-desktop.ts";

test("200 seat recycles crash neither Chromium nor GTK", async (context) => {
  const desk = await Desk.start();
  context.after(() => desk.pod.stop());
  await recycleSeats(desk, 200);
});
