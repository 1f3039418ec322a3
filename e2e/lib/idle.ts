// Every server closes a connection that has been idle for a while, and a request that is already on its way is lost.
// In real life that takes bad luck of a millisecond. This makes it certain.
import type { IncomingMessage, RequestListener } from "node:http";

/** The shortest time for which a common server, Gunicorn, keeps an idle connection. */
export const IDLE_MS = 2000;

/** Like `listener`, but a connection that has been idle for `IDLE_MS` closes just as its next request comes. */
export function closingWhenIdle(listener: RequestListener): RequestListener {
  const idleSince = new WeakMap<IncomingMessage["socket"], number>();
  return (request, response) => {
    const { socket } = request;
    const now = performance.now();
    if (now - (idleSince.get(socket) ?? now) >= IDLE_MS) {
      socket.destroy();
      return;
    }
    response.on("finish", () => idleSince.set(socket, performance.now()));
    listener(request, response);
  };
}
