// X keysyms for the values of `KeyboardEvent.key`.

export const KEYSYMS = {
  Backspace: 0xff08,
  Tab: 0xff09,
  Enter: 0xff0d,
  Pause: 0xff13,
  Escape: 0xff1b,
  Home: 0xff50,
  ArrowLeft: 0xff51,
  ArrowUp: 0xff52,
  ArrowRight: 0xff53,
  ArrowDown: 0xff54,
  PageUp: 0xff55,
  PageDown: 0xff56,
  End: 0xff57,
  PrintScreen: 0xff61,
  Insert: 0xff63,
  ContextMenu: 0xff67,
  Delete: 0xffff,
} as const;

export const SHIFT = 0xffe1;
export const CONTROL = 0xffe3;
export const ALT = 0xffe9;
export const SUPER = 0xffeb;

const F1 = 0xffbe;
const UNICODE = 0x1000000;

export const isCharacter = (key: string) => [...key].length === 1;

/** Nothing for modifiers, dead keys and keys that X has no use for. */
export function keysymOf(key: string): number | undefined {
  if (isCharacter(key)) {
    const point = key.codePointAt(0) ?? 0;
    return point <= 0xff ? point : UNICODE + point;
  }
  const functionKey = /^F([1-9]|1[0-2])$/.exec(key);
  if (functionKey) return F1 + Number(functionKey[1]) - 1;
  return Object.hasOwn(KEYSYMS, key) ? KEYSYMS[key as keyof typeof KEYSYMS] : undefined;
}
