// Puts the true cause on Chromium's error page, which knows only that its proxy gave it nothing.

const STYLE = `
  :root { color-scheme: light dark; }
  body { max-width: 38rem; margin: 14vh auto 0; padding: 0 1.5rem; font: 16px/1.6 system-ui, sans-serif; }
  h1 { font-size: 1.5rem; font-weight: 500; }
  h1, p { overflow-wrap: anywhere; }
  button { padding: 0.5rem 1rem; font: inherit; }`;

function element(tag: string, text: string): HTMLElement {
  return Object.assign(document.createElement(tag), { textContent: text });
}

function replacePage(heading: string, cause: string): void {
  const retry = element("button", "Try again");
  retry.addEventListener("click", () => location.reload());
  const body = document.createElement("body");
  body.append(element("h1", heading), element("p", cause), retry);
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(STYLE);
  for (const style of document.querySelectorAll("style, link[rel=stylesheet]")) style.remove();
  document.adoptedStyleSheets = [sheet];
  document.body.replaceWith(body);
}

export function show(heading: string, cause: string): void {
  // The tab may have moved on to a real page while this script was on its way.
  if (location.protocol !== "chrome-error:") return;
  if (document.readyState === "complete") replacePage(heading, cause);
  else addEventListener("load", () => replacePage(heading, cause));
}
