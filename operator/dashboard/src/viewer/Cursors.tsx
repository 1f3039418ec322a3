// The cursors' pointers on the picture, and the choice of one to follow.
import type { State } from "./live-view.ts";
import type { Pointer, Size } from "./protocol.ts";

/** A tab's picture has only its own cursor's pointer. */
export function shownPointers({ pointers, tab }: State, followed: string | undefined): Pointer[] {
  if (!tab) return pointers;
  if (!tab.pointer || !followed) return [];
  const [x, y] = tab.pointer;
  const known = pointers.find(({ cursor }) => cursor === followed);
  return [{ cursor: followed, name: followed, color: "#5b6472", ...known, x, y }];
}

export function Pointers({
  pointers,
  size,
  followed,
}: {
  pointers: Pointer[];
  size: Size;
  followed: string | undefined;
}) {
  const onScreen = pointers.filter(
    ({ x, y }) => x >= 0 && y >= 0 && x < size.width && y < size.height,
  );
  return onScreen.map(({ cursor, name, color, x, y }) => (
    <div
      key={cursor}
      class="viewer-pointer"
      data-dimmed={followed !== undefined && cursor !== followed}
      data-flipped={x > size.width * 0.8}
      style={{ left: `${(100 * x) / size.width}%`, top: `${(100 * y) / size.height}%`, color }}
    >
      <svg viewBox="0 0 14 18" aria-hidden="true">
        <path d="M1 1v15l4.2-4.2H12z" />
      </svg>
      <span>
        <span>{name}</span>
      </span>
    </div>
  ));
}

export function Follow({
  pointers,
  followed,
  pick,
}: {
  pointers: Pointer[];
  followed: string | undefined;
  pick: (cursor?: string) => void;
}) {
  const names = new Map(pointers.map(({ cursor, name }) => [cursor, name]));
  if (followed && !names.has(followed)) names.set(followed, followed);
  if (names.size === 0) return null;
  return (
    <select
      aria-label="Follow a cursor"
      value={followed ?? ""}
      onChange={(event) => pick(event.currentTarget.value || undefined)}
    >
      <option value="">Whole screen</option>
      {[...names].map(([cursor, name]) => (
        <option key={cursor} value={cursor}>
          Follow {name}
        </option>
      ))}
    </select>
  );
}
