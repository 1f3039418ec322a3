import { setTimeout } from "node:timers/promises";

/** Repeats `check` until it neither throws nor gives `false` or `undefined`, and returns what it gave. */
export async function eventually<T>(
  what: string,
  check: () => T | false | undefined | Promise<T | false | undefined>,
  { timeoutMs = 180_000, intervalMs = 300 } = {},
): Promise<T> {
  const deadline = Date.now() + timeoutMs;
  for (;;) {
    let cause: unknown;
    try {
      const value = await check();
      if (value !== false && value !== undefined) return value;
    } catch (error) {
      cause = error;
    }
    if (Date.now() > deadline) throw new Error(`timed out waiting for ${what}`, { cause });
    await setTimeout(intervalMs);
  }
}

/** `eventually`, for what needs no cluster. */
export const soon = <T>(
  what: string,
  check: () => T | false | undefined | Promise<T | false | undefined>,
) => eventually(what, check, { timeoutMs: 60_000, intervalMs: 100 });
