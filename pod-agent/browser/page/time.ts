// Waiting without a timer. `settle.ts` counts the page's timers, and a sandboxed document runs none.

export const RUNS_SCRIPTS = !matchMedia("(scripting: none)").matches;

export function sleep(ms: number): Promise<unknown> {
  return scheduler.postTask(() => {}, { delay: ms });
}
