// Tells this browser from others that use the same account or link, so that only one of them has control.

const KEY = "agora-client";

export const CLIENT_ID = storedId();

function storedId(): string {
  const random = [...crypto.getRandomValues(new Uint32Array(3))];
  const fresh = random.map((part) => part.toString(36)).join("");
  try {
    const id = localStorage.getItem(KEY) ?? fresh;
    localStorage.setItem(KEY, id);
    return id;
  } catch {
    // A browser that blocks cookies blocks storage too. The id then lasts as long as the page.
    return fresh;
  }
}
