// The controls in Chromium's accessibility tree, with what is known of their elements.
import type { Page } from "playwright-core";

/** The roles, in Chromium's words, of things that a person operates. */
const CONTROL_ROLES = new Set(
  `button checkbox combobox link listbox menu menuitem menuitemcheckbox menuitemradio option radio searchbox slider
  spinbutton switch tab textbox treeitem dialog alertdialog DisclosureTriangle Date DateTime InputTime ColorWell`.split(
    /\s+/,
  ),
);

/** Each state of a snapshot, with the property and value that Chromium gives for it. */
export const STATES: [word: string, property: string, value: string][] = [
  ["checked", "checked", "true"],
  ["mixed", "checked", "mixed"],
  ["pressed", "pressed", "true"],
  ["selected", "selected", "true"],
  ["expanded", "expanded", "true"],
  ["collapsed", "expanded", "false"],
  ["disabled", "disabled", "true"],
  ["read-only", "readonly", "true"],
  ["required", "required", "true"],
  ["invalid", "invalid", "true"],
];

export type Box = [x: number, y: number, width: number, height: number];

export interface Described {
  role: string;
  name: string;
  states: string[];
  box: Box;
}

interface ElementFacts {
  tag: string;
  attributes: Record<string, string>;
  /** The text that is drawn in it. */
  text: string;
  box: Box;
  /** Why a person cannot see it, or nothing if they can. */
  unseen?: "no size" | "transparent" | "clipped";
  /** What it and the drawn elements in it are called by their labels, titles, placeholders, classes and ids. */
  hints: string[];
  /** Whether there is another control in it. */
  holdsControl: boolean;
  /** Whether it is outside a dialog that is showing and declares itself modal. */
  isBehindModal: boolean;
  /** The tag of the element whose shadow tree it is in. */
  host?: string;
  /** The start of its markup, for failure messages. */
  html: string;
}

export interface TreeControl extends Described {
  element: ElementFacts;
}

/** Runs in the page. */
function factsOf(element: Element): ElementFacts {
  const ancestors: Element[] = [];
  for (let outer: Element | null = element; outer;) {
    outer =
      outer.assignedSlot ?? outer.parentElement ?? (outer.getRootNode() as ShadowRoot).host ?? null;
    if (outer) ancestors.push(outer);
  }
  const { x, y, width, height, right, bottom } = element.getBoundingClientRect();
  function clips(outer: Element): boolean {
    // The overflow of these two applies to the viewport, whatever their own size.
    if (outer.matches("html, body")) return false;
    const { overflowX, overflowY, clip, clipPath } = getComputedStyle(outer);
    const frame = outer.getBoundingClientRect();
    const isCutAway = /^rect\((0px|1px)/.test(clip) || /^inset\((50|100)%/.test(clipPath);
    const isBeside =
      overflowX === "hidden" && (right <= frame.left || x >= frame.right || frame.width === 0);
    const isAboveOrBelow =
      overflowY === "hidden" && (bottom <= frame.top || y >= frame.bottom || frame.height === 0);
    return isCutAway || isBeside || isAboveOrBelow;
  }
  function unseen(): ElementFacts["unseen"] {
    if (width <= 1 || height <= 1) return "no size";
    if (!element.checkVisibility({ opacityProperty: true })) return "transparent";
    if (right + scrollX <= 0 || bottom + scrollY <= 0 || [element, ...ancestors].some(clips))
      return "clipped";
    return undefined;
  }
  const modals = [...document.querySelectorAll("[aria-modal=true]")].filter((modal) =>
    modal.checkVisibility(),
  );
  return {
    tag: element.localName,
    attributes: Object.fromEntries([...element.attributes].map(({ name, value }) => [name, value])),
    text: ((element as HTMLElement).innerText ?? "").replace(/\s+/g, " ").trim(),
    box: [x, y, width, height],
    unseen: unseen(),
    hints: [element, ...element.querySelectorAll("*")]
      .filter((inner) => inner.checkVisibility())
      .flatMap((inner) =>
        ["aria-label", "title", "data-tooltip-content", "placeholder", "class", "id"].flatMap(
          (name) => inner.getAttribute(name) ?? [],
        ),
      ),
    holdsControl:
      element.querySelector("a[href], button, input, [role=button], [role=checkbox]") !== null,
    isBehindModal:
      modals.length > 0 && !modals.some((modal) => modal === element || ancestors.includes(modal)),
    host: (element.getRootNode() as ShadowRoot).host?.localName,
    html: element.outerHTML
      .replace(/<(svg|path)\b[^>]*>|\s+/g, (_all, tag) => (tag ? `<${tag}>` : " "))
      .slice(0, 300),
  };
}

export async function treeControls(page: Page): Promise<TreeControl[]> {
  const cdp = await page.context().newCDPSession(page);
  const { nodes } = await cdp.send("Accessibility.getFullAXTree");
  const wanted = nodes.filter(
    (node) => !node.ignored && node.backendDOMNodeId && CONTROL_ROLES.has(node.role?.value),
  );
  const described = wanted.map(async ({ role, name, properties = [], backendDOMNodeId }) => {
    const { object } = await cdp.send("DOM.resolveNode", { backendNodeId: backendDOMNodeId });
    const { result } = await cdp.send("Runtime.callFunctionOn", {
      objectId: object.objectId,
      functionDeclaration: String(factsOf),
      arguments: [{ objectId: object.objectId }],
      returnByValue: true,
    });
    const element: ElementFacts = result.value;
    const has = (property: string, value: string) =>
      properties.some((found) => found.name === property && String(found.value.value) === value);
    const states = STATES.filter(([, property, value]) => has(property, value)).map(
      ([word]) => word,
    );
    return {
      role: role!.value,
      name: (name?.value ?? "").replace(/\s+/g, " ").trim(),
      states,
      box: element.box,
      element,
    };
  });
  return Promise.all(described).finally(() => cdp.detach());
}
