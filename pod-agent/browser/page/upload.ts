// Sees whether a page took the files that it was given. Each function gets the element in question.

const DROP_LIMIT_MS = 2000;
const POLL_MS = 20;

/** The pod-agent keeps a handle to this, and asks for the outcome once it has given the files. */
interface Watch {
  outcome(): unknown;
}

export function takes(input: HTMLInputElement) {
  return { isFolder: input.webkitdirectory, isMultiple: input.multiple };
}

/** Chromium lists a folder in the background. The outcome comes once the input has its files. */
export function watchFolder(input: HTMLInputElement): Watch {
  const filled = new Promise((resolve) => {
    // Choosing the same files again counts as a cancel.
    for (const type of ["input", "cancel"])
      input.addEventListener(type, () => resolve(Boolean(input.files?.length)), {
        once: true,
        capture: true,
      });
  });
  return { outcome: () => filled };
}

export function cancel(input: HTMLInputElement): void {
  input.dispatchEvent(new Event("cancel", { bubbles: true }));
}

/** The outcome is whether the page would take the files that are being dragged over it. */
export function watchDrag(): Watch {
  let last: Event | undefined;
  let isEditable = false;
  const note = (event: Event) => {
    last = event;
    isEditable = (event.composedPath()[0] as HTMLElement).isContentEditable;
  };
  addEventListener("dragover", note, true);
  return {
    outcome() {
      removeEventListener("dragover", note, true);
      return isEditable || Boolean(last?.defaultPrevented);
    },
  };
}

/** The outcome is whether the page handled the drop. One that it leaves alone must not make Chromium open the file. */
export function watchDrop(): Watch {
  const watching = new AbortController();
  const { signal } = watching;
  let drop: Event | undefined;
  let isIgnored = false;
  const stopIfLast = (event: Event) => {
    if (event.defaultPrevented || !(event.cancelBubble || event.currentTarget === window)) return;
    isIgnored = true;
    event.preventDefault();
  };
  const note = (event: Event) => {
    drop = event;
    for (const target of event.composedPath())
      target.addEventListener("drop", stopIfLast, { signal });
  };
  addEventListener("drop", note, { capture: true, signal });
  return {
    async outcome() {
      // Chromium acknowledges a drop before the page has it.
      for (let waited = 0; !drop && waited < DROP_LIMIT_MS; waited += POLL_MS)
        await scheduler.postTask(() => {}, { delay: POLL_MS });
      watching.abort();
      return Boolean(drop?.defaultPrevented) && !isIgnored;
    },
  };
}
