// The links of an image map, which have no boxes of their own.

import { type Box, boxOf } from "./sight.ts";

function mapName(image: HTMLImageElement): string {
  return image.useMap.replace(/^#/, "");
}

export function areasOf(image: HTMLImageElement): HTMLAreaElement[] {
  if (!image.useMap) return [];
  const maps = [...(image.getRootNode() as ParentNode).querySelectorAll("map")];
  const map = maps.find(({ name, id }) => name === mapName(image) || id === mapName(image));
  return [...(map?.querySelectorAll<HTMLAreaElement>("area[href], area[onclick]") ?? [])];
}

export function imageOf(area: HTMLAreaElement): HTMLImageElement | undefined {
  const images = (area.getRootNode() as ParentNode).querySelectorAll<HTMLImageElement>(
    "img[usemap]",
  );
  return [...images].find((image) => image.checkVisibility() && areasOf(image).includes(area));
}

/** The smallest box around an area. */
export function boxOfArea(area: HTMLAreaElement): Box {
  const image = imageOf(area);
  if (!image || area.shape === "default") return boxOf(image ?? area);
  const { left, top } = boxOf(image);
  let coords = area.coords.match(/-?[\d.]+/g)?.map(Number) ?? [];
  if (area.shape.startsWith("circ")) {
    const [x = 0, y = 0, radius = 0] = coords;
    coords = [x - radius, y - radius, x + radius, y + radius];
  }
  const xs = coords.filter((_, index) => index % 2 === 0).map((x) => left + x);
  const ys = coords.filter((_, index) => index % 2 === 1).map((y) => top + y);
  return {
    left: Math.min(...xs),
    top: Math.min(...ys),
    right: Math.max(...xs),
    bottom: Math.max(...ys),
  };
}
