// Finds challenges that wait for a person. It goes by the widgets themselves, never by a page's words.

import { hasArea } from "./sight.ts";

interface Provider {
  name: string;
  /** Matches the host and path of the widget's frame. */
  frame: RegExp;
  container: string;
  /** The field that receives a token once the challenge is passed. */
  answer?: string;
}

const PROVIDERS: Provider[] = [
  {
    name: "reCAPTCHA",
    frame: /^(www\.)?(google\.com|recaptcha\.net)\/recaptcha\/(api2|enterprise)\/(anchor|bframe)/,
    container: "div.g-recaptcha[data-sitekey]",
    answer: "g-recaptcha-response",
  },
  {
    name: "hCaptcha",
    frame: /^([\w-]+\.)*hcaptcha\.com\//,
    container: "div.h-captcha[data-sitekey]",
    answer: "h-captcha-response",
  },
  {
    name: "Turnstile",
    frame: /^challenges\.cloudflare\.com\//,
    container: "div.cf-turnstile[data-sitekey]",
    answer: "cf-turnstile-response",
  },
  {
    name: "Arkose",
    frame: /^([\w-]+\.)*(arkoselabs|funcaptcha)\.com\//,
    container: "div#FunCaptcha[data-pkey]",
  },
  {
    name: "DataDome",
    frame: /^([\w-]+\.)*captcha-delivery\.com\//,
    container: "div#ddv1-captcha-container",
  },
];

const MIN_WIDGET_SIDE = 30;
const UNSEEN_MODES =
  "[data-size=invisible], [data-appearance=interaction-only], [data-appearance=execute]";

function isShown(element: Element): boolean {
  return element.checkVisibility({ opacityProperty: true, visibilityProperty: true });
}

function isWidgetFrame(frame: Element, provider: Provider): boolean {
  const url = URL.parse(frame.getAttribute("src") ?? "", location.href);
  if (!url || !provider.frame.test(url.hostname + url.pathname)) return false;
  const isBadge =
    /size=invisible|checkbox-invisible/.test(url.href) && !/bframe|frame=challenge/.test(url.href);
  const { width, height } = frame.getBoundingClientRect();
  return !isBadge && isShown(frame) && Math.min(width, height) >= MIN_WIDGET_SIDE;
}

function isWidgetContainer(container: Element): boolean {
  const drewNothing =
    container.childElementCount > 0 && !hasArea(container.getBoundingClientRect());
  return isShown(container) && !container.matches(UNSEEN_MODES) && !drewNothing;
}

function isPassed({ answer }: Provider): boolean {
  const fields = answer ? [...document.querySelectorAll<HTMLInputElement>(`[name=${answer}]`)] : [];
  return fields.length > 0 && fields.every((field) => field.value);
}

export function findChallenges(frames: Element[]): string[] {
  const isPresent = (provider: Provider) =>
    frames.some((frame) => isWidgetFrame(frame, provider)) ||
    [...document.querySelectorAll(provider.container)].some(isWidgetContainer);
  return PROVIDERS.filter((provider) => isPresent(provider) && !isPassed(provider)).map(
    ({ name }) => name,
  );
}
