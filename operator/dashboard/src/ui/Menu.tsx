// A button with a list of actions. As a popover, the list closes on Escape or a click elsewhere.
import { Ellipsis, type LucideIcon } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { Spinner, useAction } from "./Button.tsx";
import { useSteadyRows } from "./steady-rows.ts";

const MARGIN = 6;

export interface Choice {
  label: string;
  icon: LucideIcon;
  danger?: boolean;
  run: () => unknown;
}

/** Choices that are false are left out, and with none left so is the menu. */
export function Menu({
  label,
  choices,
  children,
}: {
  label: string;
  choices: (Choice | false)[];
  children?: ComponentChildren;
}) {
  const id = useId();
  const button = useRef<HTMLButtonElement>(null);
  const list = useRef<HTMLDivElement>(null);
  const [open, setOpen] = useState(false);
  const [busy, run] = useAction();
  useLayoutEffect(() => {
    if (!open || !button.current || !list.current) return;
    place(list.current, button.current.getBoundingClientRect());
    list.current.querySelector("button")?.focus();
  }, [open]);

  const offered = choices.filter((choice) => choice !== false);
  if (offered.length === 0 && !open) return null;
  const choose = (choice: Choice) => {
    list.current?.hidePopover();
    return run(choice.run);
  };
  return (
    <>
      <button
        ref={button}
        class={children ? "button quiet" : "button quiet square"}
        popovertarget={id}
        aria-haspopup="menu"
        aria-label={label}
      >
        {busy ? <Spinner /> : (children ?? <Ellipsis />)}
      </button>
      <div
        ref={list}
        id={id}
        popover="auto"
        class="menu"
        role="menu"
        aria-label={label}
        onToggle={(event) => setOpen(event.newState === "open")}
        onKeyDown={moveFocus}
      >
        {open && <Items offered={offered} choose={choose} />}
      </div>
    </>
  );
}

/** A choice that lapses while the menu is open keeps its place, so that Resume never appears where Suspend was. */
function Items({ offered, choose }: { offered: Choice[]; choose(choice: Choice): unknown }) {
  const { rows } = useSteadyRows(offered, ({ label }) => label);
  return (
    <>
      {rows.map(({ key, item: choice, isListed }) => (
        <button
          key={key}
          role="menuitem"
          aria-disabled={!isListed}
          data-tone={choice.danger ? "bad" : undefined}
          onClick={() => isListed && choose(choice)}
        >
          <choice.icon />
          {choice.label}
        </button>
      ))}
    </>
  );
}

function place(list: HTMLElement, anchor: DOMRect): void {
  const fitsBelow = anchor.bottom + list.offsetHeight + 2 * MARGIN < innerHeight;
  list.style.top = `${fitsBelow ? anchor.bottom + MARGIN : Math.max(MARGIN, anchor.top - list.offsetHeight - MARGIN)}px`;
  list.style.left = `${Math.max(MARGIN, anchor.right - list.offsetWidth)}px`;
}

/** Moves the focus among an element's buttons with the arrow keys, Home and End, and gives the one that it reached. */
export function moveFocus(event: KeyboardEvent): HTMLElement | undefined {
  const buttons = [...(event.currentTarget as HTMLElement).querySelectorAll("button")];
  const now = buttons.findIndex((button) => button === document.activeElement);
  const next = {
    ArrowDown: now + 1,
    ArrowRight: now + 1,
    ArrowUp: now - 1,
    ArrowLeft: now - 1,
    Home: 0,
    End: -1,
  }[event.key];
  if (next === undefined) return;
  event.preventDefault();
  const reached = buttons.at(next % buttons.length);
  reached?.focus();
  return reached;
}
