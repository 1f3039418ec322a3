// Answers every page by itself, as an app that works offline does, so that no request reaches the network.
globalThis.addEventListener("install", () => globalThis.skipWaiting());
globalThis.addEventListener("fetch", (event) => {
  const html = "<script>window.first = { items: { ...localStorage } }</script>From the worker";
  event.respondWith(new globalThis.Response(html, { headers: { "content-type": "text/html" } }));
});
