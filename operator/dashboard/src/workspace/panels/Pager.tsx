// Turning the pages of a list whose pages each begin where the one before ended.
import { ChevronLeft, ChevronRight } from "lucide-preact";
import { useRef, useState } from "preact/hooks";
import { Button } from "../../ui/Button.tsx";

export interface Pages<Start> {
  /** Where the page in sight begins. The first has none. */
  start: Start | undefined;
  /** Counted from 0. */
  number: number;
  back(): void;
  forward(start: Start): void;
}

/** Starts again from the first page whenever `subject` changes. */
export function usePages<Start>(subject: string): Pages<Start> {
  const [turned, setTurned] = useState({ subject, starts: [] as Start[] });
  if (turned.subject !== subject) setTurned({ subject, starts: [] });
  const starts = turned.subject === subject ? turned.starts : [];
  return {
    start: starts.at(-1),
    number: starts.length,
    back: () => setTurned({ subject, starts: starts.slice(0, -1) }),
    forward: (start) => setTurned({ subject, starts: [...starts, start] }),
  };
}

interface PagerProps<Start> {
  /** What the list holds, such as "events". */
  of: string;
  pages: Pages<Start>;
  /** Where the next page begins, if there is one. */
  next: Start | undefined;
  /** Whether the list is newest first. */
  byAge?: boolean;
  /** Says which part is in sight. */
  position?: string | undefined;
}

/** Both buttons keep their places at either end of the list. */
export function Pager<Start>({ of, pages, next, byAge, position }: PagerProps<Start>) {
  const element = useRef<HTMLElement>(null);
  const turn = (action: () => void) => {
    element.current?.parentElement?.firstElementChild?.scrollIntoView({ block: "nearest" });
    action();
  };
  if (pages.number === 0 && next === undefined) return null;
  return (
    <nav ref={element} class="pages row" aria-label={`Pages of ${of}`}>
      <Button
        class="small"
        icon={ChevronLeft}
        repeats
        disabled={pages.number === 0}
        onClick={() => turn(pages.back)}
      >
        {byAge ? "Newer" : "Previous"}
      </Button>
      <span class="grow muted small-print" role="status">
        {position ?? `Page ${pages.number + 1}`}
      </span>
      <Button
        class="small"
        icon={ChevronRight}
        repeats
        disabled={next === undefined}
        onClick={() => next !== undefined && turn(() => pages.forward(next))}
      >
        {byAge ? "Older" : "Next"}
      </Button>
    </nav>
  );
}
