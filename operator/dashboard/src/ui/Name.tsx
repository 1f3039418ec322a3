// Long names often differ only at the end, so a name that does not fit loses its middle.

/** How many of a name's last characters always show. */
const TAIL = 12;

/** A name on one line. In running text, where there is room to wrap, use the class `text` instead. */
export function Name({ children: name }: { children: string }) {
  const letters = [...name];
  if (letters.length <= 2 * TAIL) return <span class="text">{name}</span>;
  return (
    <span class="both-ends" title={name}>
      <span class="unseen">{name}</span>
      <span aria-hidden="true" data-part={letters.slice(0, -TAIL).join("")} />
      <span aria-hidden="true" data-part={letters.slice(-TAIL).join("")} />
    </span>
  );
}
