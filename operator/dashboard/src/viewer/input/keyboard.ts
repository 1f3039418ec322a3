// A person's keys, input method and clipboard, caught in a hidden text field.
//
// A key is sent as the character that it gave here, so the workspace need not know the person's layout. Modifiers
// are sent only when a key or click needs them: those that merely chose the character, as AltGr does, never are.
import type { Copy, Input } from "../protocol.ts";
import { ALT, CONTROL, isCharacter, KEYSYMS, keysymOf, SHIFT, SUPER } from "./keysyms.ts";

const APPLE = /Mac|iPhone|iPad/.test(navigator.userAgent);
/** Gives an on-screen keyboard's backspace something to delete, as it reports no key. */
const PADDING = "  ";
/** What `keyCode` says of a key that an input method took. */
const COMPOSING = 229;
const COPY_KEYS = [..."cCxX"].map(keysymOf);
/** Even with every character escaped, this fits in one message. */
export const MAX_PASTE = 128 * 1024;

type Modifiers = Pick<KeyboardEvent, "shiftKey" | "ctrlKey" | "altKey" | "metaKey">;

/** On Apple's keyboards, Command does the work of Control. */
function modifiersOf({ shiftKey, ctrlKey, altKey, metaKey }: Modifiers): number[] {
  const held = [
    shiftKey && SHIFT,
    (ctrlKey || (APPLE && metaKey)) && CONTROL,
    altKey && ALT,
    !APPLE && metaKey && SUPER,
  ];
  return held.filter((keysym) => keysym !== false);
}

/** The key as apps should see it, and the modifiers that make it a shortcut. */
function chordOf(event: KeyboardEvent): { key: string; modifiers: number[] } {
  const { key, code } = event;
  const modifiers = modifiersOf(event);
  if (!isCharacter(key) || key === " ") return { key, modifiers };
  const thirdLevel =
    event.getModifierState("AltGraph") || (APPLE && event.altKey && !modifiers.includes(CONTROL));
  if (thirdLevel || modifiers.every((modifier) => modifier === SHIFT))
    return { key, modifiers: [] };
  // Shortcuts are Latin letters in every layout, and Caps Lock does not change them.
  const letter = (key > "~" && /^Key(.)$/.exec(code)?.[1]) || key;
  return { key: event.shiftKey ? letter.toUpperCase() : letter.toLowerCase(), modifiers };
}

export interface KeyboardListener {
  input(input: Input): void;
  /** Called within the key's own event, as a browser lets a page write its clipboard only then. */
  copy(action: Copy): void;
  problem(error: string): void;
  /** The next key has used the Control that `latchControl` held for it. */
  unlatched(): void;
}

export class Keyboard {
  readonly #field: HTMLTextAreaElement;
  readonly #listener: KeyboardListener;
  /** The keysym that each physical key went down as. */
  readonly #held = new Map<string, number>();
  #modifiers: number[] = [];
  #latched = false;
  #isComposing = false;

  constructor(field: HTMLTextAreaElement, listener: KeyboardListener, signal: AbortSignal) {
    this.#field = field;
    this.#listener = listener;
    field.value = PADDING;
    field.spellcheck = false;
    for (const help of ["autocapitalize", "autocomplete", "autocorrect"])
      field.setAttribute(help, "off");
    field.addEventListener("keydown", (event) => this.#keyDown(event), { signal });
    field.addEventListener("keyup", (event) => this.#keyUp(event), { signal });
    field.addEventListener(
      "input",
      (event) => (event as InputEvent).isComposing || this.#sendTyped(),
      { signal },
    );
    field.addEventListener("compositionstart", () => this.#setComposing(true), { signal });
    field.addEventListener("compositionend", () => this.#sendTyped(), { signal });
    // Any press may move the workspace's focus or return control, so an unfinished word goes first.
    addEventListener("pointerdown", () => this.#commit(), { signal, capture: true });
    field.addEventListener("paste", (event) => this.#pasted(event), { signal });
    // A dialog that closes gives the focus back without the caret, and an input method then types nothing.
    field.addEventListener("focus", () => field.setSelectionRange(PADDING.length, PADDING.length), {
      signal,
    });
    field.addEventListener("blur", () => this.release(), { signal });
  }

  /** Holds the modifiers that a click or a turn of the wheel was made with. */
  match(event: Modifiers): void {
    this.#setModifiers(modifiersOf(event));
  }

  /** Holds Control for the next key, as an on-screen keyboard has none. */
  latchControl(latched: boolean): void {
    this.#latched = latched;
  }

  tap(keysym: number, modifiers: number[] = []): void {
    const held = this.#withLatch(modifiers);
    this.#strike(keysym, held);
    this.#fetchCopy(keysym, held);
  }

  type(text: string): void {
    this.#setModifiers([]);
    this.#listener.input({ action: "text", text });
  }

  selectAll(): void {
    this.#strike("a".charCodeAt(0), [CONTROL]);
  }

  /** Without text, the app pastes what the workspace's clipboard has, which may be a picture. */
  paste(text: string): void {
    if (!text) return this.#strike("v".charCodeAt(0), [CONTROL]);
    if (text.length > MAX_PASTE)
      return this.#listener.problem(`at most ${MAX_PASTE} characters can be pasted`);
    this.#listener.input({ action: "set_clipboard", text });
    // Unlike Ctrl+V, this pastes in terminals too.
    this.#strike(KEYSYMS.Insert, [SHIFT]);
  }

  release(): void {
    this.#held.clear();
    this.#modifiers = [];
    this.#listener.input({ action: "release" });
  }

  #keyDown(event: KeyboardEvent): void {
    const { key, modifiers } = chordOf(event);
    const keysym = keysymOf(key);
    if (keysym === undefined || event.isComposing || event.keyCode === COMPOSING) return;
    // Every other key goes to the workspace, so this is the keyboard's way out.
    if (key === "Escape" && event.shiftKey) return this.#field.blur();
    const isShortcut = (APPLE ? event.metaKey : event.ctrlKey) && !event.altKey;
    // The browser reveals its clipboard only in the paste event that this key goes on to cause.
    if (isShortcut && key.toLowerCase() === "v") return;
    event.preventDefault();
    // These only ever mean "copy", whereas Ctrl+C also interrupts a terminal's program.
    if (isShortcut && key.toLowerCase() === (APPLE ? "c" : "insert")) {
      this.#setModifiers([]);
      if (!event.repeat) this.#listener.copy("copy_selection");
      return;
    }
    // macOS reports no release of a key pressed under Command.
    if (event.metaKey || this.#latched) return this.tap(keysym, modifiers);
    // A repeat presses the same key again, so that its release still matches.
    this.#press(event.code, this.#held.get(event.code) ?? keysym, modifiers);
    if (!event.repeat) this.#fetchCopy(keysym, modifiers);
  }

  #fetchCopy(keysym: number, modifiers: number[]): void {
    if (modifiers.includes(CONTROL) && COPY_KEYS.includes(keysym)) this.#listener.copy("copy_new");
  }

  #strike(keysym: number, modifiers: number[]): void {
    this.#setModifiers(modifiers);
    this.#key(keysym, true);
    this.#key(keysym, false);
    this.#setModifiers([]);
  }

  #press(code: string, keysym: number, modifiers: number[]): void {
    this.#setModifiers(modifiers);
    this.#held.set(code, keysym);
    this.#key(keysym, true);
  }

  #keyUp(event: KeyboardEvent): void {
    const keysym = this.#held.get(event.code);
    if (keysym !== undefined) this.#key(keysym, false);
    this.#held.delete(event.code);
    this.#setModifiers(modifiersOf(event).filter((modifier) => this.#modifiers.includes(modifier)));
  }

  #pasted(event: ClipboardEvent): void {
    event.preventDefault();
    this.paste(event.clipboardData?.getData("text/plain") ?? "");
  }

  /** Losing the focus is the one thing that makes every input method finish its word, and not offer it again. */
  #commit(): void {
    if (!this.#isComposing) return;
    this.#field.blur();
    this.#sendTyped();
    this.#field.focus({ preventScroll: true });
  }

  /** The field shows an unfinished word, since the workspace does not have it yet. */
  #setComposing(isComposing: boolean): void {
    this.#isComposing = isComposing;
    this.#field.toggleAttribute("data-composing", isComposing);
  }

  /** Sends whatever reached the field without a key: composed text, or an on-screen keyboard's. */
  #sendTyped(): void {
    const { value } = this.#field;
    this.#setComposing(false);
    this.#field.value = PADDING;
    let kept = 0;
    while (kept < PADDING.length && value[kept] === PADDING[kept]) kept++;
    for (let deleted = kept; deleted < PADDING.length; deleted++) this.tap(KEYSYMS.Backspace);
    const text = value.slice(kept);
    const keysym = this.#latched && isCharacter(text) ? keysymOf(text) : undefined;
    if (keysym !== undefined) return this.tap(keysym);
    if (text) this.type(text);
  }

  #withLatch(modifiers: number[]): number[] {
    if (!this.#latched) return modifiers;
    this.#latched = false;
    this.#listener.unlatched();
    return [...new Set([...modifiers, CONTROL])];
  }

  #setModifiers(wanted: number[]): void {
    for (const keysym of this.#modifiers) if (!wanted.includes(keysym)) this.#key(keysym, false);
    for (const keysym of wanted) if (!this.#modifiers.includes(keysym)) this.#key(keysym, true);
    this.#modifiers = wanted;
  }

  #key(keysym: number, down: boolean): void {
    this.#listener.input({ action: "key", keysym, down });
  }
}
