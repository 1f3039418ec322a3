// The toolbar's buttons.
import type { Controls } from "./input/controls.ts";
import { KEYSYMS } from "./input/keysyms.ts";

const ZOOM_STEP = 1.5;
const TOUCH_KEYS = [
  ["Esc", "Escape"],
  ["Tab", "Tab"],
  ["←", "ArrowLeft"],
  ["↑", "ArrowUp"],
  ["↓", "ArrowDown"],
  ["→", "ArrowRight"],
] as const;

/** Keeps the on-screen keyboard open while a button is pressed. */
const keepFocus = (event: Event) => event.preventDefault();

export function ZoomButtons({ controls, isZoomed }: { controls: Controls; isZoomed: boolean }) {
  const { pointer } = controls;
  // A disabled button would take the focus from the workspace, so these only look disabled.
  return (
    <span class="viewer-zoom" onMouseDown={keepFocus}>
      <button
        class="viewer-wide"
        data-repeats
        aria-label="Zoom out"
        aria-disabled={!isZoomed}
        onClick={() => pointer.zoomBy(1 / ZOOM_STEP)}
      >
        −
      </button>
      <button data-repeats aria-label="Zoom in" onClick={() => pointer.zoomBy(ZOOM_STEP)}>
        +
      </button>
      <button
        aria-label="Fit the whole screen"
        aria-disabled={!isZoomed}
        onClick={() => pointer.showWhole()}
      >
        Fit
      </button>
    </span>
  );
}

export function InputButtons({
  controls,
  openPassword,
}: {
  controls: Controls;
  /** Absent without control, as the server then does not say whose field has the focus. */
  openPassword: (() => void) | undefined;
}) {
  return (
    <span class="viewer-buttons" onMouseDown={keepFocus}>
      <button class="viewer-touch" onClick={() => controls.toggleOnScreenKeyboard()}>
        Keyboard
      </button>
      {openPassword && (
        <button title="Fill in the focused field from your password manager" onClick={openPassword}>
          Password
        </button>
      )}
      <button title="Copy the workspace's clipboard to yours" onClick={() => controls.copy("copy")}>
        Copy
      </button>
      <button title="Paste your clipboard into the workspace" onClick={() => controls.paste()}>
        Paste
      </button>
    </span>
  );
}

/** The keys that an on-screen keyboard lacks. */
export function TouchKeys({
  controls,
  latched,
  setLatched,
}: {
  controls: Controls;
  latched: boolean;
  setLatched: (latched: boolean) => void;
}) {
  return (
    <span class="viewer-keys viewer-touch" onMouseDown={keepFocus}>
      <button data-repeats aria-pressed={latched} onClick={() => setLatched(!latched)}>
        Ctrl
      </button>
      {TOUCH_KEYS.map(([label, key]) => (
        <button
          key={key}
          data-repeats
          aria-label={key.startsWith("Arrow") ? key : undefined}
          onClick={() => controls.keyboard.tap(KEYSYMS[key])}
        >
          {label}
        </button>
      ))}
    </span>
  );
}
