// What has happened to the markup from an action's input until its reply.

const MAX_EDITS = 500;

/** Each element that changed, with the first old value of each attribute. A change of its content has no name. */
let edits: Map<Element, Map<string | null, string | null>> | null = null;
let scrolls = 0;

export function beginEdits(): void {
  edits = new Map();
  scrolls = 0;
}

export function endEdits(): void {
  edits = null;
}

export function noteEdit(
  element: Element,
  attribute: string | null,
  oldValue: string | null,
): void {
  if (!edits) return;
  if (!edits.has(element) && edits.size < MAX_EDITS) edits.set(element, new Map());
  const olds = edits.get(element);
  if (olds && !olds.has(attribute)) olds.set(attribute, oldValue);
}

export function noteScroll(): void {
  scrolls++;
}

export function hasScrolled(): boolean {
  return scrolls > 0;
}

/** The elements that are different from how the action found them. */
export function editedElements(): Element[] {
  const edited: Element[] = [];
  for (const [element, olds] of edits ?? []) {
    if ([...olds].some(([name, old]) => name === null || element.getAttribute(name) !== old))
      edited.push(element);
  }
  return edited;
}
