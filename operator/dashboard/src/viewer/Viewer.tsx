// The live view as a component. It fills its parent, which must have a height.
import type { ComponentChildren } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { sentence } from "../ui/format.ts";
import { readClipboard, writeClipboard } from "./input/clipboard.ts";
import { Keyboard } from "./input/keyboard.ts";
import { KEYSYMS } from "./input/keysyms.ts";
import { Pointing } from "./input/pointing.ts";
import { INITIAL_STATE, LiveView, type Options, type State } from "./live-view.ts";
import { Notice } from "./Notice.tsx";
import type { Input, Pointer, Size } from "./protocol.ts";
import "./viewer.css";

const TRANSPORT_NAMES = { webrtc: "WebRTC", websocket: "H.264", jpeg: "JPEG" };
const TOUCH_KEYS = [
  ["Esc", "Escape"],
  ["Tab", "Tab"],
  ["←", "ArrowLeft"],
  ["↑", "ArrowUp"],
  ["↓", "ArrowDown"],
  ["→", "ArrowRight"],
] as const;
const PROBLEM_MS = 6000;

export interface ViewerProps extends Options {
  /** False sends no input, even if the credential allows it. */
  input?: boolean | undefined;
  /** The id of the cursor to follow, until the person picks another. */
  follow?: string | undefined;
  onFollow?: (cursor: string | undefined) => void;
  /** More controls for the toolbar. */
  children?: ComponentChildren;
}

export function Viewer({
  workspace,
  token,
  observe,
  transport,
  wake,
  input = true,
  follow,
  onFollow,
  children,
}: ViewerProps) {
  const canvas = useRef<HTMLCanvasElement>(null);
  const field = useRef<HTMLTextAreaElement>(null);
  const [view, setView] = useState<LiveView>();
  const [state, setState] = useState(INITIAL_STATE);
  const [keyboard, setKeyboard] = useState<Keyboard>();
  const [latched, setLatched] = useState(false);
  const [followed, setFollowed] = useState(follow);
  const [problem, setProblem] = useProblem();
  const interactive = input && state.control && state.status === "live" && !state.tab;

  useEffect(() => {
    if (!canvas.current) return;
    const copied = (text: string) =>
      text && writeClipboard(text).catch(() => setProblem("the browser refused to copy"));
    const listener = { changed: setState, copied, problem: setProblem };
    const view = new LiveView(
      canvas.current,
      { workspace, token, observe, transport, wake },
      listener,
    );
    setState(INITIAL_STATE);
    setView(view);
    return () => view.close();
  }, [workspace, token, observe, transport, wake]);

  useEffect(() => setFollowed(follow), [follow]);
  useEffect(() => view?.follow(followed ?? null), [view, followed]);

  useEffect(() => {
    if (!interactive || !view || !canvas.current || !field.current) return;
    const attached = new AbortController();
    const send = (input: Input) => view.input(input);
    const keyboard = new Keyboard(
      field.current,
      { input: send, problem: setProblem, unlatched: () => setLatched(false) },
      attached.signal,
    );
    const mouse = (event: MouseEvent) => {
      if (event.type === "pointerdown") field.current?.focus({ preventScroll: true });
      keyboard.match(event);
    };
    new Pointing(canvas.current, { input: send, mouse }, attached.signal);
    setKeyboard(keyboard);
    return () => {
      attached.abort();
      keyboard.release();
      setKeyboard(undefined);
    };
  }, [view, interactive]);

  useLayoutEffect(() => keyboard?.latchControl(latched), [keyboard, latched]);

  const pick = (cursor: string | undefined) => {
    setFollowed(cursor);
    onFollow?.(cursor);
  };
  const toggleKeyboard = () =>
    document.activeElement === field.current ? field.current?.blur() : field.current?.focus();

  return (
    <div
      class="viewer"
      data-status={state.status}
      data-transport={state.transport}
      data-interactive={Boolean(keyboard)}
    >
      <div class="viewer-stage">
        <div
          class="viewer-screen"
          style={{ "--width": state.size?.width ?? 1280, "--height": state.size?.height ?? 800 }}
        >
          <canvas ref={canvas} role="img" aria-label={`The screen of ${workspace}`} />
          {state.size && (
            <Pointers
              pointers={shownPointers(state, followed)}
              size={state.size}
              followed={followed}
            />
          )}
          <textarea
            ref={field}
            hidden={!keyboard}
            aria-label="Type into the workspace. Shift+Escape leaves."
          />
        </div>
        <Notice state={state} hasToken={token !== undefined} retry={() => view?.reconnect()} />
        {problem && (
          <p class="viewer-problem" role="alert">
            {sentence(problem)}
          </p>
        )}
      </div>
      <div class="viewer-bar">
        <span class="viewer-status" role="status">
          {describe(state, interactive)}
        </span>
        {state.status !== "ended" && (
          <Follow pointers={state.pointers} followed={followed} pick={pick} />
        )}
        {keyboard && (
          <span class="viewer-buttons" onMouseDown={keepFocus}>
            <button class="viewer-touch" onClick={toggleKeyboard}>
              Keyboard
            </button>
            <button
              title="Copy the workspace's clipboard to yours"
              onClick={() => view?.input({ action: "copy" })}
            >
              Copy
            </button>
            <button
              title="Paste your clipboard into the workspace"
              onClick={() => pasteInto(keyboard)}
            >
              Paste
            </button>
          </span>
        )}
        {children}
      </div>
      {keyboard && (
        <div class="viewer-bar viewer-keys viewer-touch" onMouseDown={keepFocus}>
          <button aria-pressed={latched} onClick={() => setLatched(!latched)}>
            Ctrl
          </button>
          {TOUCH_KEYS.map(([label, key]) => (
            <button
              key={key}
              aria-label={key.startsWith("Arrow") ? key : undefined}
              onClick={() => keyboard.tap(KEYSYMS[key])}
            >
              {label}
            </button>
          ))}
        </div>
      )}
    </div>
  );
}

/** Keeps the on-screen keyboard open while a button is pressed. */
const keepFocus = (event: Event) => event.preventDefault();

async function pasteInto(keyboard: Keyboard): Promise<void> {
  const text = await readClipboard();
  if (text) keyboard.paste(text);
}

function useProblem() {
  const [problem, setProblem] = useState<string>();
  useEffect(() => {
    const timer = setTimeout(() => setProblem(undefined), PROBLEM_MS);
    return () => clearTimeout(timer);
  }, [problem]);
  return [problem, (error: string) => setProblem(error)] as const;
}

function describe({ status, transport, tab }: State, interactive: boolean): string {
  if (status === "ended") return "Disconnected";
  if (status === "asleep") return "Asleep";
  if (status !== "live" || !transport) return "Connecting";
  if (tab) return "Background tab · Watching";
  return `${TRANSPORT_NAMES[transport]} · ${interactive ? "Interactive" : "Watching"}`;
}

/** A tab's picture has only its own cursor's pointer. */
function shownPointers({ pointers, tab }: State, followed: string | undefined): Pointer[] {
  if (!tab) return pointers;
  if (!tab.pointer || !followed) return [];
  const [x, y] = tab.pointer;
  const known = pointers.find(({ cursor }) => cursor === followed);
  return [{ cursor: followed, name: followed, color: "#5b6472", ...known, x, y }];
}

function Pointers({
  pointers,
  size,
  followed,
}: {
  pointers: Pointer[];
  size: Size;
  followed: string | undefined;
}) {
  const onScreen = pointers.filter(
    ({ x, y }) => x >= 0 && y >= 0 && x < size.width && y < size.height,
  );
  return onScreen.map(({ cursor, name, color, x, y }) => (
    <div
      key={cursor}
      class="viewer-pointer"
      data-dimmed={followed !== undefined && cursor !== followed}
      data-flipped={x > size.width * 0.8}
      style={{ left: `${(100 * x) / size.width}%`, top: `${(100 * y) / size.height}%`, color }}
    >
      <svg viewBox="0 0 14 18" aria-hidden="true">
        <path d="M1 1v15l4.2-4.2H12z" />
      </svg>
      <span>
        <span>{name}</span>
      </span>
    </div>
  ));
}

function Follow({
  pointers,
  followed,
  pick,
}: {
  pointers: Pointer[];
  followed: string | undefined;
  pick: (cursor?: string) => void;
}) {
  const names = new Map(pointers.map(({ cursor, name }) => [cursor, name]));
  if (followed && !names.has(followed)) names.set(followed, followed);
  if (names.size === 0) return null;
  return (
    <select
      aria-label="Follow a cursor"
      value={followed ?? ""}
      onChange={(event) => pick(event.currentTarget.value || undefined)}
    >
      <option value="">Whole screen</option>
      {[...names].map(([cursor, name]) => (
        <option key={cursor} value={cursor}>
          Follow {name}
        </option>
      ))}
    </select>
  );
}
