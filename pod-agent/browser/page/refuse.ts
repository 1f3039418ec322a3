// Gives a page the answer of a person who says no, wherever Chromium would show a prompt that agents cannot see.
//
// Chromium announces none of these prompts, so unlike our other scripts this one runs in the page's own world.
// A page that gets round it only raises the real prompt, which `src/page/covered.rs` deals with.

import { standInForPickers } from "./pickers.ts";
import { type Asked, awaitHandOver, signal, tell, wrap } from "./wrap.ts";

/** Chromium hands an address with any other scheme to another program. The list is also in `src/page/asked.rs`. */
const OWN_SCHEMES =
  /^(https?|about|blob|data|file|filesystem|javascript|view-source|chrome[\w-]*):/;

const failWith = (name: string) => () =>
  Promise.reject(new DOMException("Permission denied", name));
const notAllowed = failWith("NotAllowedError");

/** A chooser needs a click or a key. Without one, Chromium refuses by itself. */
function refuseChooser(path: string, asked: Asked, refusal: () => Promise<unknown>): void {
  wrap(path, (_, proceed) => {
    if (!navigator.userActivation.isActive) return proceed();
    tell(asked);
    return refusal();
  });
}

/** What a person has allowed the site stays allowed. */
function refusePermission(
  path: string,
  asked: Asked,
  name: string,
  refusal: () => unknown = notAllowed,
): void {
  wrap(path, async (_, proceed) => {
    const { state } = await navigator.permissions.query({ name: name as PermissionName });
    if (state === "granted") return proceed();
    tell(asked);
    return refusal();
  });
}

function refuseChoosers(): void {
  refuseChooser("MediaDevices.prototype.getDisplayMedia", "screen", notAllowed);
  refuseChooser("USB.prototype.requestDevice", "device", failWith("NotFoundError"));
  refuseChooser("Bluetooth.prototype.requestDevice", "device", failWith("NotFoundError"));
  refuseChooser("Serial.prototype.requestPort", "device", failWith("NotFoundError"));
  refuseChooser("HID.prototype.requestDevice", "device", async () => []);
  refuseChooser("PaymentRequest.prototype.show", "payment", failWith("AbortError"));
  refuseChooser("EyeDropper.prototype.open", "colour", failWith("AbortError"));
}

function refusePermissions(): void {
  refusePermission("Clipboard.prototype.read", "clipboard", "clipboard-read");
  refusePermission("Clipboard.prototype.readText", "clipboard", "clipboard-read");
  refusePermission("PushManager.prototype.subscribe", "notifications", "notifications");
  refusePermission("Navigator.prototype.requestMIDIAccess", "device", "midi");
  refusePermission("queryLocalFonts", "fonts", "local-fonts", () => []);
  refusePermission("getScreenDetails", "screens", "window-management");
  refusePermission("IdleDetector.requestPermission", "idleness", "idle-detection", () => "denied");
  wrap(
    "Notification.requestPermission",
    async ([callback]: [NotificationPermissionCallback?], proceed) => {
      if (Notification.permission !== "default") return proceed();
      tell("notifications");
      if (callback) queueMicrotask(() => callback("denied"));
      return "denied";
    },
  );
  type Handle = { queryPermission(options: unknown): Promise<PermissionState> };
  wrap(
    "FileSystemHandle.prototype.requestPermission",
    async ([options]: [unknown], proceed, handle: Handle) => {
      if ((await handle.queryPermission(options)) !== "prompt") return proceed();
      tell("file_access");
      return "denied";
    },
  );
  wrap("Document.prototype.requestStorageAccess", async (_, proceed, asker: Document) => {
    const { state } = await navigator.permissions.query({ name: "storage-access" });
    if (
      state === "granted" ||
      !navigator.userActivation.isActive ||
      (await asker.hasStorageAccess())
    )
      return proceed();
    tell("storage");
    return notAllowed();
  });
  wrap("Navigator.prototype.registerProtocolHandler", () => tell("links"));
}

function refuseSensors(): void {
  wrap(
    "MediaDevices.prototype.getUserMedia",
    async ([wanted]: [MediaStreamConstraints?], proceed) => {
      const { state } = await navigator.permissions.query({
        name: wanted?.video ? "camera" : "microphone",
      });
      if (state === "granted") return proceed();
      tell("camera");
      const inputs = (await navigator.mediaDevices.enumerateDevices()).filter(
        ({ kind }) => kind !== "audiooutput",
      );
      // With no device, Chromium refuses by itself.
      return inputs.length > 0 ? notAllowed() : proceed();
    },
  );
  const refuseLocation = ([, onError]: [unknown, PositionErrorCallback?]) => {
    tell("location");
    const fields = { code: { value: 1 }, message: { value: "User denied Geolocation" } };
    queueMicrotask(() => onError?.(Object.create(GeolocationPositionError.prototype, fields)));
  };
  wrap("Geolocation.prototype.getCurrentPosition", refuseLocation);
  wrap("Geolocation.prototype.watchPosition", (args) => {
    refuseLocation(args);
    return 1;
  });
}

function refuseCredentials(): void {
  type Options = {
    publicKey?: unknown;
    mediation?: string;
    identity?: { mode?: string };
    digital?: unknown;
  };
  for (const method of ["get", "create"]) {
    wrap(`CredentialsContainer.prototype.${method}`, ([options]: [Options?], proceed) => {
      // A conditional request only adds to a field's suggestions.
      const isPasskey = options?.publicKey && options.mediation !== "conditional";
      if (!isPasskey && !options?.digital && options?.identity?.mode !== "active") return proceed();
      tell(isPasskey ? "passkey" : "sign_in");
      return notAllowed();
    });
  }
}

function refusePrinting(): void {
  wrap("print", () => {
    tell("print");
    dispatchEvent(new Event("beforeprint"));
    dispatchEvent(new Event("afterprint"));
  });
}

function refuseAppLink(event: NavigateEvent): void {
  if (OWN_SCHEMES.test(event.destination.url) || !event.cancelable) return;
  event.preventDefault();
  tell("app", event.destination.url);
}

/** Chromium's menu is stopped only after the page's last listener, so that the page's own menus still open. */
function refuseMenu(event: Event): void {
  if (!event.isTrusted) return;
  const stopIfLast = (seen: Event) => {
    const isLast = seen.cancelBubble || seen.currentTarget === window;
    if (seen !== event || !isLast || event.defaultPrevented) return;
    event.preventDefault();
    tell("menu");
  };
  for (const target of event.composedPath())
    target.addEventListener("contextmenu", stopIfLast, { once: true });
}

/** The list of a select, or the calendar or palette of an input, is drawn outside the page. */
function mentionPopUp(event: Event): void {
  const field = event.composedPath()[0];
  if (!(field instanceof Element) || !field.matches("select, input[type]:not([type=file])")) return;
  requestAnimationFrame(() => {
    if (field.matches(":open") && getComputedStyle(field).appearance !== "base-select")
      tell("pop_up");
  });
}

export function install(): void {
  awaitHandOver();
  refuseChoosers();
  refusePermissions();
  refuseSensors();
  refuseCredentials();
  refusePrinting();
  standInForPickers();
  window.navigation.addEventListener("navigate", refuseAppLink, { signal });
  addEventListener("contextmenu", refuseMenu, { capture: true, signal });
  addEventListener("click", mentionPopUp, { capture: true, signal });
}
