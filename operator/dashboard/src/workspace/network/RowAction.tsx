// The end of a row, where a button gives way to its outcome.
import type { ComponentChildren } from "preact";

/**
 * It has one width whatever it holds, so the row's text does not wrap anew. It takes the focus from a button that is
 * pressed, so the keyboard keeps its place in the list when that button goes.
 */
export function RowAction({ children }: { children: ComponentChildren }) {
  return (
    <div
      class="row-action"
      tabindex={-1}
      onClick={(event) => event.currentTarget.focus({ preventScroll: true })}
    >
      {children}
    </div>
  );
}
