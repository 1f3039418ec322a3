// What a confirmation says will be lost.
import type { ComponentChildren } from "preact";

/** A list that is left out while it is empty, and scrolls when it is long. */
export function Losses({ title, children }: { title: string; children: ComponentChildren[] }) {
  if (children.length === 0) return null;
  return (
    <div class="stack snug">
      <strong>{title}</strong>
      <ul class="losses excerpt" aria-label={title} tabindex={0}>
        {children}
      </ul>
    </div>
  );
}

export const MoreToLose = () => (
  <p class="notice" data-tone="urgent" role="alert">
    Nothing was done, because more would be lost than was shown. Read the list again.
  </p>
);
