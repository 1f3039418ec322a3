// For processes and files that may go between being listed and being used.

/** Gives nothing if the action's process or file has gone. Any other failure is thrown. */
export function unlessGone<T>(action: () => T): T | undefined {
  try {
    return action();
  } catch (error) {
    if (["ENOENT", "ESRCH"].includes((error as NodeJS.ErrnoException).code ?? "")) return undefined;
    throw error;
  }
}
