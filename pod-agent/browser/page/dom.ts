// The page as it is drawn: one tree through slots and shadow roots, open or closed.

/** Closed roots, which no script can reach until the debugger hands them over. */
const closedRoots = new WeakMap<Element, ShadowRoot>();

/** An action that must not go ahead. Its message is the whole reply. */
export class Refusal extends Error {}

/** Records a closed root and those around it. Returns whether any was new. */
export function adoptRoot(root: Node): boolean {
  if (!(root instanceof ShadowRoot)) return false;
  const isNew = shadowOf(root.host) === null;
  if (isNew) closedRoots.set(root.host, root);
  return adoptRoot(root.host.getRootNode()) || isNew;
}

export function shadowOf(element: Element): ShadowRoot | null {
  return element.shadowRoot ?? closedRoots.get(element) ?? null;
}

/** A form's fields hide the form's own properties of the same name, so these are read through the prototype. */
function getter<K extends keyof Node>(key: K): (this: Node) => Node[K] {
  return Object.getOwnPropertyDescriptor(Node.prototype, key)!.get!;
}

const firstChild = getter("firstChild");
const nextSibling = getter("nextSibling");
const parentNode = getter("parentNode");

export function eachChild(
  element: Element,
  visit: (child: Node) => void,
  tag = element.localName,
  root = shadowOf(element),
): void {
  const assigned =
    tag === "slot" && element instanceof HTMLSlotElement ? element.assignedNodes() : null;
  if (assigned?.length) return assigned.forEach(visit);
  for (let child = firstChild.call(root ?? element); child; child = nextSibling.call(child))
    visit(child);
}

export function parentOf(node: Node): Element | null {
  const parent = parentNode.call(node);
  if (parent instanceof ShadowRoot) return parent.host;
  if (!(parent instanceof Element)) return null;
  if (parent.shadowRoot) return (node as Element | Text).assignedSlot ?? parent;
  const slots = closedRoots.get(parent)?.querySelectorAll("slot");
  if (!slots) return parent;
  return [...slots].find((slot) => slot.assignedNodes().includes(node)) ?? parent;
}

/** The nearest element that passes the test, starting with `start` itself. */
export function closest(
  start: Element | null,
  test: (element: Element) => boolean,
): Element | null {
  let element = start;
  while (element && !test(element)) element = parentOf(element);
  return element;
}

export function isWithin(inner: Element | null, outer: Element): boolean {
  return closest(inner, (element) => element === outer) !== null;
}

export function focusedElement(): Element | null {
  let element = document.activeElement;
  for (let inner = element; inner; inner = shadowOf(inner)?.activeElement ?? null) element = inner;
  return element;
}

export function elementAt(x: number, y: number): Element | null {
  let element = document.elementFromPoint(x, y);
  for (;;) {
    const inner = element && shadowOf(element)?.elementFromPoint(x, y);
    if (!inner || inner === element || inner.getRootNode() === element?.getRootNode())
      return element;
    element = inner;
  }
}

export function squeeze(text: string): string {
  return text.replace(/[\s\u200b]+/g, " ").trim();
}

export function shorten(text: string, limit: number): string {
  return text.length > limit ? `${text.slice(0, limit - 1)}…` : text;
}

export function quote(text: string): string {
  return JSON.stringify(text.toWellFormed());
}
