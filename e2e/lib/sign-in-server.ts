// A site with a sign-in form, which writes each login that it is sent to its log. `pod-server.ts` runs it.
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

const FORM = `<h1>Sign in</h1><form method="post">
  <label>User <input name="user"></label>
  <label>Password <input name="password" type="password"></label>
  <button>Sign in</button></form>`;

createServer((request, response) => {
  response.writeHead(200, { "content-type": "text/html", "cache-control": "no-store" });
  if (request.method !== "POST") return void response.end(FORM);
  text(request).then(
    (body) => {
      console.log(JSON.stringify(Object.fromEntries(new URLSearchParams(body))));
      response.end("<h1>Welcome</h1>");
    },
    () => response.destroy(),
  );
}).listen(8080);

process.once("SIGTERM", () => process.exit());
