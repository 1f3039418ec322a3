// Says why the viewer shows no picture, and offers what the person can do about it.
import { sentence } from "../ui/format.ts";
import type { State } from "./live-view.ts";

interface Words {
  title: string;
  text?: string | undefined;
  /** The label of the button that connects again. */
  retry?: string;
}

const ASK_AGAIN = "Ask whoever shared it for a new one.";

export function Notice({
  state,
  hasToken,
  retry,
}: {
  state: State;
  hasToken: boolean;
  retry: () => void;
}) {
  const words = wordsFor(state, hasToken);
  if (!words) return null;
  return (
    <div class="viewer-notice" role={state.status === "ended" ? "alert" : undefined}>
      <strong>{words.title}</strong>
      {words.text && <span>{words.text}</span>}
      {words.retry && <button onClick={retry}>{words.retry}</button>}
    </div>
  );
}

function wordsFor(state: State, hasToken: boolean): Words | undefined {
  switch (state.status) {
    case "live":
      if (!state.tab?.unavailable) return undefined;
      return { title: "This cursor's tab cannot be shown", text: sentence(state.tab.unavailable) };
    case "connecting":
      return { title: "Connecting…" };
    case "reconnecting":
      return {
        title: "Reconnecting…",
        text: state.loss && sentence(state.loss.reason),
        retry: "Connect now",
      };
    case "asleep": {
      const title = "This workspace is asleep";
      if (state.mayWake)
        return { title, text: "Its screen will appear here when it wakes.", retry: "Wake it" };
      return {
        title,
        text: "You cannot wake it from here. Its screen will appear by itself when someone else does.",
      };
    }
    case "ended":
      return ending(state, hasToken);
  }
}

function ending({ loss, transport }: State, hasToken: boolean): Words {
  if (loss?.kind === "missing")
    return { title: "This workspace does not exist", text: "It may have been deleted." };
  if (!hasToken)
    return {
      title: "You may not see this screen",
      text: "Sign in with an account that may, or ask for a share link. If you were sent one, check that you copied all of it.",
    };
  const hasShownPicture = transport !== undefined;
  if (hasShownPicture)
    return { title: "This link has ended", text: `It has expired or been revoked. ${ASK_AGAIN}` };
  return {
    title: "This link does not work",
    text: `It has expired, been revoked or not been copied whole. ${ASK_AGAIN}`,
  };
}
