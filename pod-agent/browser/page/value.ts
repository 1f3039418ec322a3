// Turns the value of an agent's expression into bounded JSON. This alone runs in the page's own
// world, where the value lives; it leaves nothing behind.

function plain(_key: string, value: unknown): unknown {
  if (typeof value === "bigint" || typeof value === "function" || value instanceof Error)
    return String(value);
  if (value instanceof Element) return value.outerHTML;
  if (value instanceof Map) return Object.fromEntries(value);
  if (value instanceof Set || value instanceof NodeList || value instanceof HTMLCollection)
    return [...value];
  return value;
}

/** Returns the start of the JSON and its whole length. A function is called, and a promise awaited. */
export async function toJson(result: unknown, limit: number): Promise<[string, number]> {
  const value: unknown = await (typeof result === "function" ? result() : result);
  const json = JSON.stringify(value, plain) ?? "undefined";
  return [json.slice(0, limit).toWellFormed(), json.length];
}
