// Markers with the time of the frame that showed them, for any web page. `inion live` serves this as /inion.js.
//
//   import { connect } from "http://127.0.0.1:8765/inion.js";
//   const inion = await connect();
//   stimulus.hidden = false;
//   inion.mark("target");
//
// What is drawn in one animation frame reaches the screen as the next begins, so that is the time of the frame. It is
// put on the server's clock here, and so it does not matter when a request arrives.

const PROBE_EVERY_MS = 400;
const FIRST_PROBES = 24;
// Two computers' clocks drift apart by a few milliseconds in this many probes.
const KEPT_PROBES = 150;
const MOST_CLOCK_ERROR_S = 0.02;
const MEASURED_FRAMES = 60;
const BATCH_MS = 100;
const RETRY_MS = 300;
const MOST_TRIES = 30;

const sleep = (ms) => new Promise((resume) => setTimeout(resume, ms));

// Resolves with the next frame's timestamp, or with null as soon as `signal` aborts.
function nextFrame(signal) {
  return new Promise((resolve) => {
    if (signal?.aborted) return resolve(null);
    const abort = () => resolve(null);
    signal?.addEventListener("abort", abort, { once: true });
    requestAnimationFrame((timeMs) => {
      signal?.removeEventListener("abort", abort);
      resolve(timeMs);
    });
  });
}

class Inion {
  // The screen's measured rate. It is null until the page has been visible for a second.
  rateHz = null;
  #base;
  #headers;
  // The server read its clock between a request and its reply. So each probe bounds how far ahead that clock is.
  #probes = [];
  #aheadS = 0;
  // The server's clock is known to within this, either way.
  clockErrorS = Infinity;

  constructor(base, token) {
    this.#base = base;
    this.#headers = token ? { Authorization: `Bearer ${token}` } : {};
  }

  // A time of this page, such as an event's timeStamp, in seconds on the server's clock.
  serverS(timeMs) { return timeMs / 1000 + this.#aheadS; }

  async probeClock() {
    const sentS = performance.now() / 1000;
    const response = await fetch(new URL("api/clock", this.#base), { headers: this.#headers });
    const heardS = performance.now() / 1000;
    const { now_s, error } = await response.json();
    if (!response.ok) throw new Error(error);
    this.#probes = [{ least: now_s - heardS, most: now_s - sentS }, ...this.#probes.slice(0, KEPT_PROBES)];
    // Probes that contradict newer ones are from before a clock drifted, or stood still while its computer slept.
    let least = -Infinity, most = Infinity;
    for (const probe of this.#probes) {
      if (probe.least > most || probe.most < least) break;
      least = Math.max(least, probe.least);
      most = Math.min(most, probe.most);
    }
    this.#aheadS = (least + most) / 2;
    this.clockErrorS = (most - least) / 2;
  }

  async measureScreen() {
    const timesMs = [];
    while (timesMs.length <= MEASURED_FRAMES) timesMs.push(await nextFrame());
    const gapsMs = timesMs.slice(1).map((timeMs, at) => timeMs - timesMs[at]).sort((a, b) => a - b);
    // Dropped frames only lengthen gaps. The mean of the single frames is finer than the browser's timestamps.
    const typicalMs = gapsMs[MEASURED_FRAMES / 4];
    const singlesMs = gapsMs.filter((gapMs) => Math.abs(gapMs / typicalMs - 1) < 0.3);
    this.rateHz = 1000 * singlesMs.length / singlesMs.reduce((sum, gapMs) => sum + gapMs);
  }

  // Calls draw(0), draw(1), ... in `count` frames. It ends early if `signal` aborts, or if the page is hidden.
  // Resolves with { timesS, late, hidden, stopped }: when each frame appeared, and the numbers of those that were late.
  // onFrames(first, timesS) gets the times as they come: the first at once, and then in batches.
  async show(count, draw = () => {}, { signal, onFrames } = {}) {
    const hiding = new AbortController(), onHide = () => document.hidden && hiding.abort();
    document.addEventListener("visibilitychange", onHide);
    onHide();
    const ending = AbortSignal.any([hiding.signal, ...(signal ? [signal] : [])]), timesS = [], late = [];
    // One offset serves the whole call, so that its frames stay evenly spaced.
    const aheadS = this.#aheadS;
    let told = 0, toldMs = -Infinity, lastMs = await nextFrame(ending);
    const tell = () => {
      if (told < timesS.length) onFrames?.(told, timesS.slice(told));
      told = timesS.length;
      toldMs = lastMs;
    };
    for (let at = 0; at < count && lastMs !== null; at++) {
      draw(at);
      const timeMs = await nextFrame(ending);
      if (timeMs === null) break;
      if ((timeMs - lastMs) * this.rateHz / 1000 > 1.5) late.push(at);
      timesS.push(timeMs / 1000 + aheadS);
      lastMs = timeMs;
      if (timeMs - toldMs >= BATCH_MS) tell();
    }
    tell();
    document.removeEventListener("visibilitychange", onHide);
    return { timesS, late, hidden: hiding.signal.aborted, stopped: timesS.length < count };
  }

  // Why the frames from `first` to `last` of what `show` gave cannot be trusted, or null if they can.
  whyBad({ late, hidden, stopped }, first = 0, last = Infinity) {
    if (hidden) return "hidden window";
    if (stopped) return "stopped";
    if (late.some((at) => first <= at && at <= last)) return "dropped frame";
    return this.clockErrorS > MOST_CLOCK_ERROR_S ? "uncertain clock" : null;
  }

  // Marks a trial at the frame that shows what the page has just changed. To mark it later, with its response, keep
  // `inion.show(1)` from that moment and give it as `shown`. Resolves with the server's reply.
  async mark(text, { shown = this.show(1), columns = {}, durationS = 0 } = {}) {
    const frames = await shown;
    return this.post("api/markers", {
      text,
      at_s: frames.timesS[0] ?? this.serverS(performance.now()),
      duration_s: durationS,
      columns: { kind: "trial", ...columns, bad: this.whyBad(frames) ?? columns.bad },
    });
  }

  // A request that does not get through is tried again. One that is refused rejects, with the server's reason.
  async post(path, body) {
    for (let tries = 1; ; tries++) {
      const request = { method: "POST", headers: this.#headers, body: JSON.stringify(body) };
      const response = await fetch(new URL(path, this.#base), request).catch(() => null);
      if (response && response.status !== 429) {
        const reply = await response.json();
        if (!response.ok) throw new Error(reply.error);
        return reply;
      }
      if (tries === MOST_TRIES) throw new Error("Inion is not answering.");
      await sleep(RETRY_MS);
    }
  }
}

// Resolves once the clock and the screen are measured. `token` is needed only if INION_LIVE_TOKEN is set.
export async function connect({ token } = {}) {
  const inion = new Inion(import.meta.url, token);
  for (let count = 0; count < FIRST_PROBES; count++) await inion.probeClock();
  await inion.measureScreen();
  (async () => {
    for (;;) {
      await sleep(PROBE_EVERY_MS);
      await inion.probeClock().catch(() => {}); // The server may come back.
    }
  })();
  return inion;
}
