// The server's time. Every time that the API gives is by its clock, and a device's own may be far off.
import { signal } from "@preact/signals";

/** A reply's date is in whole seconds and takes a moment to arrive, so less than this is no difference. */
const TOLERANCE_MS = 3000;

/** What to add to the device's time to get the server's. */
export const clockOffset = signal(0);

export const serverNow = () => Date.now() + clockOffset.value;

export function learnClock(reply: Response): void {
  const date = Date.parse(reply.headers.get("date") ?? "");
  if (Number.isNaN(date)) return;
  const offset = date + 500 - Date.now();
  if (Math.abs(offset) < TOLERANCE_MS) clockOffset.value = 0;
  else if (Math.abs(offset - clockOffset.value) >= TOLERANCE_MS) clockOffset.value = offset;
}
