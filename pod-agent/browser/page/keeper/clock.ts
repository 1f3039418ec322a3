/**
 * Runs a step every so often until it returns false. It uses no timer, because an action takes any
 * timer for the page's own and waits for it.
 */
export function repeat(delay: number, step: () => boolean): void {
  const run = () => {
    let goesOn = true;
    try {
      goesOn = step();
    } catch {
      // A document in a strange state must not end the steps, nor fill the page's log with our errors.
    }
    if (goesOn) repeat(delay, step);
  };
  scheduler.postTask(run, { delay }).catch(() => {});
}
