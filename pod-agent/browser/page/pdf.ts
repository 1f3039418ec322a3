// Runs in the frame of Chromium's PDF viewer, and asks it for the file that it shows. Fetching the address again
// would fail for a file that came from a form or a one-time link, and could repeat what the link does.

const BLOCK_BYTES = 2 << 20;

interface Viewer extends Element {
  originalUrl: string;
  loaded: Promise<unknown> | null;
  documentDimensions: { pageDimensions: unknown[] } | null;
  viewport: { getMostVisiblePage(): number };
  pluginController_: {
    getSaveDataBlock(
      kind: "ORIGINAL",
      offset: number,
      size: number,
    ): Promise<{ dataToSave: ArrayBuffer; totalFileSize: number }>;
  };
}

function viewer(): Viewer {
  return document.querySelector<Viewer>("pdf-viewer")!;
}

/** Null if this frame is not the viewer of `url`, or is not ready. */
export function describe(url: string) {
  if (
    location.protocol !== "chrome-extension:" ||
    viewer()?.originalUrl?.split("#")[0] !== url.split("#")[0]
  )
    return null;
  if (viewer().shadowRoot?.querySelector("viewer-password-dialog")) return { state: "locked" };
  if (viewer().shadowRoot?.querySelector("viewer-error-dialog")) return { state: "damaged" };
  const pages = viewer().documentDimensions?.pageDimensions.length;
  return pages
    ? { state: "shown", pages, current: viewer().viewport.getMostVisiblePage() + 1 }
    : null;
}

/** Some of the file in Base64, with the size of all of it. The viewer chooses the size of the first block. */
export async function block(offset: number, size: number): Promise<[string, number]> {
  await viewer().loaded;
  const length = offset === 0 ? 0 : Math.min(BLOCK_BYTES, size - offset);
  const { dataToSave, totalFileSize } = await viewer().pluginController_.getSaveDataBlock(
    "ORIGINAL",
    offset,
    length,
  );
  return [new Uint8Array(dataToSave).toBase64(), totalFileSize];
}
