// The person's own clipboard.

export async function writeClipboard(text: string): Promise<void> {
  if (isSecureContext) await navigator.clipboard.writeText(text);
  else writeByCommand(text);
}

/**
 * Writes text that is still on its way, or leaves the clipboard alone if it turns out empty. WebKit allows a write
 * only during a key press or click, so this must be called in one.
 */
export async function writeWhenCopied(coming: Promise<string>): Promise<void> {
  try {
    const blob = coming.then((text) => {
      if (!text) throw new Error("nothing was copied");
      return new Blob([text], { type: "text/plain" });
    });
    // A browser that refuses the write never looks at the promise.
    blob.catch(() => {});
    await navigator.clipboard.write([new ClipboardItem({ "text/plain": blob })]);
  } catch {
    const text = await coming;
    if (text) await writeClipboard(text);
  }
}

/** Outside a secure context, only this older way exists. It works for a few seconds after a key or click. */
function writeByCommand(text: string): void {
  const fill = (event: ClipboardEvent) => {
    event.preventDefault();
    event.clipboardData?.setData("text/plain", text);
  };
  document.addEventListener("copy", fill);
  const copied = document.execCommand("copy");
  document.removeEventListener("copy", fill);
  if (!copied) throw new Error("the browser refused to copy");
}

/** Where the browser will not tell, the person pastes into a prompt. */
export async function readClipboard(): Promise<string | null> {
  try {
    return await navigator.clipboard.readText();
  } catch {
    return prompt("Text to paste");
  }
}
