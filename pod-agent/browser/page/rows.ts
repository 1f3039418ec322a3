// The row that a control belongs to, and the words that tell that row from its neighbours.

import { eachChild, parentOf, squeeze } from "./dom.ts";
import { wasSeen } from "./prose.ts";
import { isEditor } from "./roles.ts";

const MAX_PIECES = 8;
const MAX_CLIMB = 5;
const ROW_TAGS = new Set(["li", "tr", "article"]);
const ROW_ROLES = new Set(["row", "listitem", "article"]);
const NOT_ROW_TEXT = "button, [role=button], select, textarea, script, style, [hidden]";

export interface Piece {
  text: string;
  node: Node;
}

export function isRow(tag: string, role: string | null): boolean {
  return ROW_TAGS.has(tag) || ROW_ROLES.has(role ?? "");
}

/** The first pieces of a row's text, apart from the words on its buttons. */
function piecesOf(row: Element): Piece[] {
  const pieces: Piece[] = [];
  const collect = (node: Node) => {
    if (pieces.length === MAX_PIECES) return;
    const text = node instanceof Text && squeeze(node.data.slice(0, 400));
    if (text) pieces.push({ text, node });
    else if (node instanceof Element && !node.matches(NOT_ROW_TEXT) && !isEditor(node))
      eachChild(node, collect);
  };
  eachChild(row, collect);
  return pieces;
}

/** A key as a person sees it. The key itself has hidden text too, so that it stays the same when that shows. */
export function seenWords(key: Piece[]): string[] {
  return key.filter(({ node }) => wasSeen(node)).map(({ text }) => text);
}

/** For markup without rows: around each of some controls that look alike, the largest box that has no other. */
export function separate(twins: Element[]): (Element | null)[] {
  const lineages = twins.map((twin) => {
    const ancestors: Element[] = [];
    for (let outer = parentOf(twin); outer && ancestors.length < MAX_CLIMB; outer = parentOf(outer))
      ancestors.push(outer);
    return ancestors;
  });
  const counts = new Map<Element, number>();
  for (const ancestor of lineages.flat()) counts.set(ancestor, (counts.get(ancestor) ?? 0) + 1);
  const isOwn = (box: Element, index: number) =>
    counts.get(box) === 1 &&
    box !== document.body &&
    !box.contains(twins[index - 1] ?? null) &&
    !box.contains(twins[index + 1] ?? null);
  return lineages.map((ancestors, index) => ancestors.findLast((box) => isOwn(box, index)) ?? null);
}

/** Works out rows' keys, looking at each list only once. Valid while the page stands still. */
export class RowKeys {
  #counts = new Map<Node | null, Map<string, number>>();
  #pieces = new Map<Element, Piece[]>();

  /** The row's text up to its first word that no neighbour has. What follows, such as a count, may change. */
  of(row: Element): Piece[] {
    const pieces = this.#piecesOf(row);
    const hasLetter = ({ text }: Piece) => /\p{L}/u.test(text);
    if (!row.previousElementSibling && !row.nextElementSibling) {
      return pieces.slice(0, pieces.slice(0, 3).findLastIndex(hasLetter) + 1 || undefined);
    }
    const counts = this.#countsAround(row);
    return pieces.slice(
      0,
      pieces.findIndex((piece) => hasLetter(piece) && counts.get(piece.text) === 1) + 1 ||
        undefined,
    );
  }

  #piecesOf(row: Element): Piece[] {
    let pieces = this.#pieces.get(row);
    if (!pieces) this.#pieces.set(row, (pieces = piecesOf(row)));
    return pieces;
  }

  #countsAround(row: Element): Map<string, number> {
    let counts = this.#counts.get(row.parentNode);
    if (counts) return counts;
    this.#counts.set(row.parentNode, (counts = new Map()));
    for (
      let sibling = row.parentNode?.firstElementChild;
      sibling;
      sibling = sibling.nextElementSibling
    ) {
      const texts = new Set(this.#piecesOf(sibling).map(({ text }) => text));
      for (const text of texts) counts.set(text, (counts.get(text) ?? 0) + 1);
    }
    return counts;
  }
}

export function stillHasKey(row: Element, key: Piece[]): boolean {
  const pieces = piecesOf(row);
  return key.every(({ text }, index) => pieces[index]?.text === text);
}
