// A tool that navigates also reads the page, and may remember what it read. A first reading can be timed only on a
// page that was loaded behind the tool's back.
import { soon } from "./poll.ts";

const leaveFor = (url: string) =>
  `(window.isOld = 1, setTimeout(() => location.assign(${JSON.stringify(url)})), 0)`;
/** Its value is in capitals, because a tool's reply may repeat the expression. */
const STATE = `new Promise((resolve) => {
  if (window.isOld || document.readyState !== "complete") return resolve("loading");
  requestAnimationFrame(() => requestAnimationFrame(() => resolve("drawn")));
}).then((state) => state.toUpperCase())`;

/** Loads `url` by script, and waits until it is drawn. `evaluate` returns text that holds an expression's value. */
export async function loadUnread(
  evaluate: (expression: string) => Promise<string>,
  url: string,
): Promise<void> {
  await evaluate(leaveFor(url));
  await soon(`${url} to be drawn`, async () => (await evaluate(STATE)).includes("DRAWN"));
}
