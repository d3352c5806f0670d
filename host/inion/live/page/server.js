// Talking to `inion live`: requests, its events, and its clock.

const RECONNECT_MS = 500;

export async function call(path, body) {
  const response = await fetch(`api/${path}`, body && { method: "POST", body: JSON.stringify(body) });
  const reply = await response.json();
  if (!response.ok) throw Object.assign(new Error(reply.error), { status: response.status });
  return reply;
}

const handlers = [];

export function on(event, handle) { handlers.push({ event, handle }); }

export function stopHandling() { handlers.length = 0; }

export function listen(query = "") {
  const socket = new WebSocket(new URL(`page/events${query}`, location.href).href.replace(/^http/, "ws"));
  socket.onmessage = ({ data }) => {
    for (const [, name, content] of data.matchAll(/event: (\w+)\ndata: ([^\n]*)\n\n/g)) {
      for (const { event, handle } of handlers) if (event === name) handle(JSON.parse(content));
    }
  };
  socket.onclose = () => setTimeout(() => listen(query), RECONNECT_MS);
}

// The scripts that other modules add to a window. Each gets `page`.
export async function loadScripts(names, page) {
  for (const name of names) await (await import(`./${name}`)).default(page);
}

// A tablet's clock is not the laptop's. Of the recent statuses, the one that came soonest gives the difference.
let offsetsS = [];

export function hearClock(nowUnixS) {
  offsetsS = [...offsetsS.slice(-40), nowUnixS - performance.now() / 1000];
}

export function serverTimeOf(event) {
  return offsetsS.length ? Math.max(...offsetsS) + event.timeStamp / 1000 : null;
}
