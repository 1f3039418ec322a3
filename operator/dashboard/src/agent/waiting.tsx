// Tells the person when GitHub is keeping them waiting.
import { useState } from "preact/hooks";
import { Spinner } from "../ui/Button.tsx";

/** A quicker answer needs no explanation, and one would only flicker. */
const SLOW_MS = 1000;

/** Gives a notice that shows while a request that was passed to `watch` is slow. */
export function useGitHubWait() {
  const [slow, setSlow] = useState(0);
  const watch = async <T,>(request: Promise<T>): Promise<T> => {
    let isSlow = false;
    const timer = setTimeout(() => {
      isSlow = true;
      setSlow((count) => count + 1);
    }, SLOW_MS);
    try {
      return await request;
    } finally {
      clearTimeout(timer);
      if (isSlow) setSlow((count) => count - 1);
    }
  };
  const notice = slow > 0 && (
    <p class="row muted small-print" role="status">
      <Spinner />
      Checking with GitHub. Each request may take up to 20 seconds.
    </p>
  );
  return { watch, notice };
}
