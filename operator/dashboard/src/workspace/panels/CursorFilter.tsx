import { usePage } from "../context.ts";
import { useNames } from "./words.ts";

interface Props {
  /** A cursor's id, or "" for all. */
  value: string;
  /** The cursors that the list mentions, which may have been forgotten since. */
  mentioned: Iterable<string>;
  pick: (cursor: string) => void;
}

/** Cursors that share a name are numbered in the order of their creation. */
export function CursorFilter({ value, mentioned, pick }: Props) {
  const { cursors } = usePage();
  const who = useNames();
  const ids = new Set([...(cursors.data ?? []).map(({ id }) => id), ...mentioned, value]);
  ids.delete("");
  const options = [...Map.groupBy(ids, who)]
    .sort(([a], [b]) => a.localeCompare(b, undefined, { numeric: true }))
    .flatMap(([name, namesakes]) =>
      namesakes.map((id, index) => (
        <option
          key={id}
          value={id}
          label={namesakes.length > 1 ? `${name} (${index + 1})` : name}
        />
      )),
    );
  return (
    <select
      class="small"
      aria-label="Cursor"
      value={value}
      onChange={(event) => pick(event.currentTarget.value)}
    >
      <option value="">All cursors</option>
      {options}
    </select>
  );
}
