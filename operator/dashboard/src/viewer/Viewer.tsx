// The live view as a component. It fills its parent, which must have a height.
import type { ComponentChildren } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { sentence } from "../ui/format.ts";
import { InputButtons, TouchKeys, ZoomButtons } from "./Buttons.tsx";
import { Follow, Pointers, shownPointers } from "./Cursors.tsx";
import { useIsTaking, useProblem, useStayAboveKeyboard } from "./hooks.ts";
import { Controls } from "./input/controls.ts";
import { INITIAL_STATE, LiveView, type Options, type State } from "./live-view.ts";
import { Notice } from "./Notice.tsx";
import { PasswordForm } from "./PasswordForm.tsx";
import type { Handover } from "./protocol.ts";
import "./viewer.css";
import "./toolbar.css";

const TRANSPORT_NAMES = { webrtc: "WebRTC", websocket: "H.264", jpeg: "JPEG" };

export interface ViewerProps extends Options {
  /** False sends no input, even if the credential allows it. */
  input?: boolean | undefined;
  /**
   * A new promise for each press on Take control. From then on the viewer has the keyboard, whatever `input` says. It
   * sends the keys when the promise gives true, and otherwise drops them.
   */
  taking?: Promise<boolean> | undefined;
  /** The id of the cursor to follow, until the person picks another. */
  follow?: string | undefined;
  onFollow?: (cursor: string | undefined) => void;
  onHandover?: (handover: Handover | undefined) => void;
  /** Gives the view, through which the page can take and return control. */
  onView?: (view: LiveView | undefined) => void;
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
  taking,
  follow,
  onFollow,
  onHandover,
  onView,
  children,
}: ViewerProps) {
  const root = useRef<HTMLDivElement>(null);
  const stage = useRef<HTMLDivElement>(null);
  const screen = useRef<HTMLDivElement>(null);
  const canvas = useRef<HTMLCanvasElement>(null);
  const field = useRef<HTMLTextAreaElement>(null);
  const [view, setView] = useState<LiveView>();
  const [controls, setControls] = useState<Controls>();
  const [state, setState] = useState(INITIAL_STATE);
  const [latched, setLatched] = useState(false);
  const [isZoomed, setZoomed] = useState(false);
  const [isFilling, setFilling] = useState(false);
  const [followed, setFollowed] = useState(follow);
  const [problem, setProblem] = useProblem();
  useStayAboveKeyboard(root);

  const isYours = state.handover?.yours ?? false;
  const mayAct = input && takesInput(state);
  const isInteractive = mayAct && state.status === "live";
  const isTaking = useIsTaking(taking, view, state.status, mayAct && isYours);
  const mayType = mayAct || isTaking;
  // Someone who has control needs the screen itself, with no pointers of the stopped agents over its fields.
  const shown = isYours ? undefined : followed;

  useLayoutEffect(() => {
    if (!stage.current || !screen.current || !canvas.current || !field.current) return;
    const mounted = new AbortController();
    const view = new LiveView(
      canvas.current,
      { workspace, token, observe, transport, wake },
      { changed: setState, problem: setProblem },
    );
    const controls = new Controls(
      {
        stage: stage.current,
        screen: screen.current,
        canvas: canvas.current,
        field: field.current,
      },
      view.outbox,
      { problem: setProblem, unlatched: () => setLatched(false), zoomed: setZoomed },
      mounted.signal,
    );
    setState(INITIAL_STATE);
    setView(view);
    setControls(controls);
    onView?.(view);
    return () => {
      mounted.abort();
      view.close();
      onView?.(undefined);
      onHandover?.(undefined);
    };
  }, [workspace, token, observe, transport, wake]);

  useLayoutEffect(() => void onHandover?.(state.handover), [state.handover]);
  useEffect(() => setFollowed(follow), [follow]);
  useLayoutEffect(() => view?.follow(shown ?? null), [view, shown]);

  useLayoutEffect(() => {
    if (!controls) return;
    controls.mayType = mayType;
    controls.pointer.isOn = mayAct;
  }, [controls, mayType, mayAct]);
  useLayoutEffect(() => {
    if (isTaking) controls?.focus();
  }, [controls, taking]);
  useLayoutEffect(() => {
    if (isYours && mayAct) controls?.offerFocus();
  }, [controls, isYours && mayAct]);
  useLayoutEffect(() => {
    // The server lets go of every key when a connection ends.
    if (!isInteractive) controls?.keyboard.release();
  }, [isInteractive]);
  useLayoutEffect(() => setFilling(false), [isInteractive, isYours]);
  useLayoutEffect(() => controls?.keyboard.latchControl(latched), [controls, latched]);
  useLayoutEffect(() => {
    if (state.size) controls?.pointer.camera.setPicture(state.size);
  }, [controls, state.size]);
  useLayoutEffect(
    () => controls?.pointer.autoZoom.setField(isInteractive ? state.field : undefined),
    [controls, state.field, isInteractive],
  );

  const pick = (cursor: string | undefined) => {
    setFollowed(cursor);
    onFollow?.(cursor);
  };

  return (
    <div
      ref={root}
      class="viewer"
      data-status={state.status}
      data-transport={state.transport}
      data-interactive={isInteractive}
    >
      <div class="viewer-layout">
        <div ref={stage} class="viewer-stage">
          <div ref={screen} class="viewer-screen">
            <canvas ref={canvas} role="img" aria-label={`The screen of ${workspace}`} />
            {state.size && !isYours && (
              <Pointers pointers={shownPointers(state, shown)} size={state.size} followed={shown} />
            )}
          </div>
          <textarea
            ref={field}
            hidden={!mayType}
            data-kind={state.field?.kind}
            aria-label="Type into the workspace. Shift+Escape leaves."
          />
          <Notice state={state} hasToken={token !== undefined} retry={() => view?.reconnect()} />
          {problem && (
            <p class="viewer-problem" role="alert">
              {sentence(problem)}
            </p>
          )}
        </div>
        <div class="viewer-bar">
          <Status state={state} isInteractive={isInteractive} />
          {state.status !== "ended" && !isYours && (
            <Follow pointers={state.pointers} followed={followed} pick={pick} />
          )}
          {controls && state.size && <ZoomButtons controls={controls} isZoomed={isZoomed} />}
          {controls && mayAct && (
            <>
              <InputButtons
                controls={controls}
                openPassword={isYours ? () => setFilling(isInteractive) : undefined}
              />
              <TouchKeys controls={controls} latched={latched} setLatched={setLatched} />
            </>
          )}
          {children}
        </div>
      </div>
      {controls && isFilling && (
        <PasswordForm
          field={state.field}
          keyboard={controls.keyboard}
          token={token}
          closed={() => setFilling(false)}
        />
      )}
    </div>
  );
}

/**
 * Whether input would reach the screen that is shown. A dropped connection does not end that, so the keyboard's focus
 * and the buttons stay where they are.
 */
function takesInput({ control, handover, status, tab }: State): boolean {
  if (!control || !handover || tab || status === "asleep" || status === "ended") return false;
  return handover.yours || !handover.holder || handover.holder.kind === "cursor";
}

function Status({ state, isInteractive }: { state: State; isInteractive: boolean }) {
  const { status, transport, tab } = state;
  const words = {
    ended: "Disconnected",
    asleep: "Asleep",
    connecting: "Connecting",
    reconnecting: "Connecting",
    live: isInteractive ? "Interactive" : "Watching",
  };
  const source = tab ? "Background tab" : transport && TRANSPORT_NAMES[transport];
  return (
    <span class="viewer-status" role="status">
      {status === "live" && source && <span class="viewer-wide">{source} · </span>}
      {words[status]}
    </span>
  );
}
