// A site whose sessions rotate, and which tells a browser with no cookie from one with a cookie that has ended.
// `accounts.ts` runs it in a pod.
import { randomUUID } from "node:crypto";
import { createServer } from "node:http";

const sessions = new Map<string, { user: string; turn: number }>();

createServer((request, response) => {
  const url = new URL(request.url ?? "/", "http://accounts");
  let token = /session=([\w-]+)/.exec(request.headers.cookie ?? "")?.[1];
  const current = sessions.get(token ?? "");
  const replace = (next?: { user: string; turn: number }) => {
    sessions.delete(token ?? "");
    token = next && randomUUID();
    if (token && next) sessions.set(token, next);
    response.setHeader("set-cookie", token ? `session=${token}; HttpOnly` : "session=; Max-Age=0");
  };
  if (url.pathname === "/sign-in") replace({ user: url.searchParams.get("user") ?? "", turn: 1 });
  if (url.pathname === "/rotate" && current) replace({ ...current, turn: current.turn + 1 });
  if (url.pathname === "/sign-out") replace();

  const session = sessions.get(token ?? "");
  const without = token ? "a cookie that has ended" : "nobody";
  const who = session ? `${session.user}, turn ${session.turn}` : without;
  response.writeHead(200, { "content-type": "text/html", "cache-control": "no-store" });
  response.end(`<p>Here is ${who}.</p>
    <script>document.write("Basket: " + (localStorage.basket ?? "empty") + ".")</script>`);
}).listen(8080);

process.once("SIGTERM", () => process.exit());
