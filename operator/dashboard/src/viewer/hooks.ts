// The viewer's state that comes and goes with time or with the window.
import type { RefObject } from "preact";
import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import type { LiveView, State } from "./live-view.ts";

const PROBLEM_MS = 8000;
/** How long a live view may take to hear of a takeover that has been granted. */
const NEWS_MS = 5000;
/** The least height that leaves a line of the picture beside the buttons. */
const LEAST_HEIGHT = 88;

/** A page may still hold one of these when it shows a viewer again, which must not take the keys a second time. */
const finishedTakings = new WeakSet<Promise<boolean>>();

export function useProblem() {
  // An object, so that the same words start the time again.
  const [problem, setProblem] = useState<{ error: string }>();
  useEffect(() => {
    const timer = setTimeout(() => setProblem(undefined), PROBLEM_MS);
    return () => clearTimeout(timer);
  }, [problem]);
  return [problem?.error, (error: string) => setProblem({ error })] as const;
}

/** True from the press on Take control until that fails, or `hasControl` shows that the news has come round. */
export function useIsTaking(
  taking: Promise<boolean> | undefined,
  view: LiveView | undefined,
  status: State["status"],
  hasControl: boolean,
): boolean {
  const [granted, setGranted] = useState<Promise<boolean>>();
  const [, setFinished] = useState<Promise<boolean>>();
  const isTaking = taking !== undefined && !finishedTakings.has(taking);
  const finish = (attempt: Promise<boolean>) => {
    finishedTakings.add(attempt);
    setFinished(attempt);
  };

  useLayoutEffect(() => {
    if (!isTaking) return;
    void view?.outbox
      .awaitControl(taking)
      .then((isGranted) => (isGranted ? setGranted(taking) : finish(taking)));
  }, [taking, view]);

  useEffect(() => {
    if (!granted || (status !== "live" && status !== "ended")) return;
    if (hasControl) return finish(granted);
    const timer = setTimeout(() => finish(granted), NEWS_MS);
    return () => clearTimeout(timer);
  }, [granted, status, hasControl]);

  return isTaking;
}

/** Safari lays its on-screen keyboard over the page, where other browsers shorten the page. */
export function useStayAboveKeyboard(element: RefObject<HTMLElement | null>): void {
  useEffect(() => {
    const viewport = window.visualViewport;
    const viewer = element.current;
    if (!viewport || !viewer) return;
    const fit = () => {
      const isCovered =
        viewport.height * viewport.scale < document.documentElement.clientHeight - 1;
      const room = viewport.offsetTop + viewport.height - viewer.getBoundingClientRect().top;
      viewer.style.maxHeight = isCovered ? `${Math.max(room, LEAST_HEIGHT)}px` : "";
    };
    const mounted = new AbortController();
    for (const type of ["resize", "scroll"])
      viewport.addEventListener(type, fit, { signal: mounted.signal });
    return () => mounted.abort();
  }, []);
}
