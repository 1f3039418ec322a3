// Turns options and the environment into clean settings. No message here repeats a value, since any of them may be a token.
import { readFileSync } from "node:fs";

export interface AgoraOptions {
  /** The gateway's address. Default: `AGORA_URL`. */
  url?: string | undefined;
  /** Default: `AGORA_TOKEN`. */
  token?: string | undefined;
  /** In place of `token`: a file that is read for each call, as a service account's must be. Default: `AGORA_TOKEN_FILE`. */
  tokenFile?: string | undefined;
  /** The workspace of calls that name none. Default: `AGORA_WORKSPACE`. */
  workspace?: string | undefined;
  /** How often a call that was `not_executed` is repeated. Default: 5. */
  retries?: number | undefined;
  /** How long a connection may be silent. Default: 11 minutes, which outlasts Agora's slowest reply. */
  timeoutMs?: number | undefined;
}

export interface Settings {
  /** It has no trailing slash, query or credentials. */
  url: string;
  token: () => string;
  workspace: string | undefined;
  retries: number;
  timeoutMs: number;
}

type Environment = Record<string, string | undefined>;

const LONGEST_TIMER_MS = 2 ** 31 - 1;
/** The end of an address that was copied from an MCP or CDP client's settings. */
const KNOWN_ENDING = /\/(mcp|v1|v1\/workspaces\/([^/]+)\/cdp(\/json\/version)?)$/;

export function resolveSettings(options: AgoraOptions, env: Environment): Settings {
  if (typeof options !== "object") {
    throw new TypeError("give the options as an object, as in new Agora({ url, token })");
  }
  const url = given("url", options.url) ?? filled(env.AGORA_URL) ?? filled(env.AGORA_CDP_URL);
  if (url === undefined) throw new TypeError("set AGORA_URL, or pass url");
  const address = parseAddress(url);

  return {
    url: address.url,
    token: tokenSource(options, address.token, env),
    workspace:
      given("workspace", options.workspace) ?? address.workspace ?? filled(env.AGORA_WORKSPACE),
    retries: wholeNumber("retries", options.retries ?? 5, 0, 1000),
    timeoutMs: wholeNumber("timeoutMs", options.timeoutMs ?? 660_000, 1, LONGEST_TIMER_MS),
  };
}

/** An option comes before the token in a CDP address, and that before the environment. */
function tokenSource(options: AgoraOptions, inAddress: string | undefined, env: Environment) {
  const token = given("token", options.token);
  const file = given("tokenFile", options.tokenFile);
  if (token && file) throw new TypeError("pass token or tokenFile, not both");
  if (file) return () => readToken(file);

  const text = token ?? inAddress ?? filled(env.AGORA_TOKEN);
  if (text) {
    const clean = cleanToken(text);
    return () => clean;
  }
  const fileInEnv = filled(env.AGORA_TOKEN_FILE);
  if (fileInEnv) return () => readToken(fileInEnv);
  throw new TypeError("set AGORA_TOKEN, or pass token");
}

function readToken(file: string): string {
  let text = "";
  let problem = "it is empty";
  try {
    text = readFileSync(file, "utf8").trim();
  } catch (error) {
    problem = (error as NodeJS.ErrnoException).code ?? "it cannot be read";
  }
  if (text === "") throw new TypeError(`the token file gave no token: ${problem}`);
  return cleanToken(text);
}

function filled(text: string | null | undefined): string | undefined {
  return text?.trim() || undefined;
}

/** An empty option is refused, since falling back on the environment would act as someone else. */
function given(name: string, value: unknown): string | undefined {
  if (value === undefined) return undefined;
  const text = typeof value === "string" ? filled(value) : undefined;
  if (text === undefined) throw new TypeError(`${name} must be a string that is not empty`);
  return text;
}

/** A CDP address also holds a token and a workspace. */
function parseAddress(text: string) {
  if (!/^(http|ws)s?:\/\//i.test(text) || !URL.canParse(text)) {
    throw new TypeError("Agora's URL must be a whole address, such as https://agora.example.com");
  }
  const url = new URL(text.replace(/^ws/i, "http"));
  if (url.username !== "" || url.password !== "") {
    throw new TypeError("Agora's URL must have no user or password; pass a token instead");
  }
  const path = url.pathname.replace(/\/+$/, "");
  const workspace = KNOWN_ENDING.exec(path)?.[2];
  return {
    url: url.origin + path.replace(KNOWN_ENDING, ""),
    token: workspace === undefined ? undefined : filled(url.searchParams.get("token")),
    workspace,
  };
}

function cleanToken(text: string): string {
  const token = text.replace(/^Bearer\s+/i, "");
  if (!/^[!-~]+$/.test(token)) {
    throw new TypeError("the token has a space, a line break or a character that is not ASCII");
  }
  return token;
}

export function wholeNumber(name: string, value: number, least: number, most: number): number {
  if (!Number.isInteger(value) || value < least || value > most) {
    throw new TypeError(`${name} must be a whole number from ${least} to ${most}`);
  }
  return value;
}
