// Which labels belong to a field.

type Index = Map<Element, HTMLLabelElement[]>;

/** One index for each document or shadow root, while a reading lasts. */
let indexes: Map<Node, Index> | null = null;

/** A field's own `labels` searches the whole document, so a reading, which asks every field, uses an index. */
export function withLabelIndex<T>(reading: () => T): T {
  indexes = new Map();
  try {
    return reading();
  } finally {
    indexes = null;
  }
}

export function labelsOf(element: Element): HTMLLabelElement[] {
  if (!indexes) return [...((element as Partial<HTMLInputElement>).labels ?? [])];
  const root = element.getRootNode() as Document | ShadowRoot;
  let index = indexes.get(root);
  if (!index) {
    index = Map.groupBy(root.querySelectorAll("label"), (label): Element => label.control ?? label);
    indexes.set(root, index);
  }
  return element.localName === "label" ? [] : (index.get(element) ?? []);
}
