// A small shop with a sign-in form. Its cookie has no expiry date, so an ordinary browser forgets it on exit.
import { randomUUID } from "node:crypto";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { text } from "node:stream/consumers";

const USER = "demo";
const PASSWORD = "correct horse";

/** How often each session has loaded the account page. */
const visits = new Map<string, number>();

function page(response: ServerResponse, background: string, body: string): void {
  response.setHeader("content-type", "text/html; charset=utf-8");
  response.setHeader("cache-control", "no-store");
  response.end(`<!doctype html><html lang="en"><title>Example shop</title>
    <style>
      body { margin: 0; height: 100vh; display: grid; place-items: center; background: ${background}; font: 18px sans-serif }
      main { width: 22em; padding: 1em 2em 2em; border-radius: 12px; background: white; box-shadow: 0 8px 30px #0003 }
      label, input, button { display: block; box-sizing: border-box; width: 100%; font: inherit }
      input, button { margin: .3em 0 1em; padding: .5em }
    </style>
    <main>${body}</main>`);
}

function signInPage(response: ServerResponse, notice = ""): void {
  page(
    response,
    "#dfe6f0",
    `<h1>Sign in</h1><p>${notice}</p>
    <form method="post">
      <label>User <input name="user" value="" autocomplete="off"></label>
      <label>Password <input name="password" type="password"></label>
      <button>Sign in</button>
    </form>`,
  );
}

async function signIn(request: IncomingMessage, response: ServerResponse): Promise<void> {
  const form = new URLSearchParams(await text(request));
  if (form.get("user") !== USER || form.get("password") !== PASSWORD) {
    return signInPage(response, "Wrong user or password.");
  }
  const session = randomUUID();
  visits.set(session, 0);
  response
    .writeHead(303, { location: "/", "set-cookie": `session=${session}; HttpOnly; SameSite=Lax` })
    .end();
}

function home(request: IncomingMessage, response: ServerResponse): void {
  const session = /session=([\w-]+)/.exec(request.headers.cookie ?? "")?.[1] ?? "";
  const before = visits.get(session);
  if (before === undefined) return signInPage(response);
  visits.set(session, before + 1);
  page(
    response,
    "#1f9d55",
    `<h1>Signed in as ${USER}</h1><p>Visit ${before + 1} of this session.</p><p>Order 1042 has shipped.</p>`,
  );
}

createServer((request, response) => {
  if (new URL(request.url ?? "/", "http://shop").pathname !== "/") response.writeHead(404).end();
  else if (request.method === "POST") signIn(request, response).catch(() => response.destroy());
  else home(request, response);
}).listen(8080);

process.once("SIGTERM", () => process.exit());
