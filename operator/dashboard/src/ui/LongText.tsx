import { useLayoutEffect, useRef, useState } from "preact/hooks";
import "../styles/long-text.css";

/** Shows the first lines of a text. A button offers the rest, but only while something is really cut. */
export function LongText({ children, lines = 3 }: { children: string; lines?: number }) {
  const shown = useRef<HTMLSpanElement>(null);
  const [isCut, setIsCut] = useState(false);
  const [isOpen, setIsOpen] = useState(false);
  useLayoutEffect(() => {
    const text = shown.current;
    if (!text || isOpen) return;
    // Heights are rounded, so a difference of one pixel hides nothing.
    const measure = () => setIsCut(text.scrollHeight > text.clientHeight + 1);
    measure();
    const observer = new ResizeObserver(measure);
    observer.observe(text);
    return () => observer.disconnect();
  }, [children, lines, isOpen]);
  return (
    <span class="long-text">
      <span ref={shown} class="text" style={{ "-webkit-line-clamp": isOpen ? "none" : `${lines}` }}>
        {children}
      </span>
      {isCut && (
        <button type="button" aria-expanded={isOpen} onClick={() => setIsOpen(!isOpen)}>
          {isOpen ? "Show less" : "Show all"}
        </button>
      )}
    </span>
  );
}
