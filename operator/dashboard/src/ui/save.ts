/** The browser reads the file from its address some time after the click. */
const ADDRESS_LIFE_MS = 60_000;

/** Downloads a file that was made in the page. Its name is the letters and digits of `title`. */
export function saveFile(file: Blob, title: string, extension: string): void {
  const name = title.replace(/[^\p{L}\p{N}]+/gu, " ").slice(0, 60);
  const link = document.createElement("a");
  link.href = URL.createObjectURL(file);
  link.download = `${name.trim() || "Session"}.${extension}`;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), ADDRESS_LIFE_MS);
}
