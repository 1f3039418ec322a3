// A sentence with links in it is one line of a snapshot, as it is on the page.

import type { Item } from "./lines.ts";

/** Fields and buttons keep their own lines, and so do the links of a menu, which have no words between them. */
function isSentence(run: Item[]): boolean {
  const startsHeadingWithLink = !!run[0]!.heading && !!run[0]!.role;
  return (
    !startsHeadingWithLink &&
    run.every((item) => (item.role ? item.role === "link" : !item.isVerbatim)) &&
    run.some((item) => !item.role && /\p{L}/u.test(item.text))
  );
}

/** The items of each sentence but its first. */
export function laterInSentences(items: Item[]): Set<Item> {
  const later = new Set<Item>();
  for (let start = 0, end = 1; start < items.length; start = end++) {
    while (items[end]?.flowsOn) end++;
    if (end - start > 1 && isSentence(items.slice(start, end)))
      for (let index = start + 1; index < end; index++) later.add(items[index]!);
  }
  return later;
}
