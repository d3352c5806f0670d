// Making markers from keys, buttons and the box, and listing those of the recording.

import { $, element, list, onSubmit, write } from "./dom.js";
import { call, serverTimeOf } from "./server.js";

const LISTED = 200;
const RETRY_MS = 500;
const UNSENT = "inion-unsent-markers";

export function tell(text, bad = false) {
  write("marked", text);
  $("marked").classList.toggle("bad", bad);
}

export function showMarked({ recorded, file_time_sec, text }) {
  tell(recorded ? `Marked at ${file_time_sec.toFixed(2)} s: ${text}` : `NOT SAVED (not recording): ${text}`, !recorded);
}

export class Markers {
  #instance;
  #unsent = new Set();
  // The recording whose markers are listed, and how many it had then.
  #owner = null;
  #listedCount = 0;
  #listing = false;

  constructor(instance) {
    this.#instance = instance;
    const lost = sessionStorage.getItem(UNSENT);
    sessionStorage.removeItem(UNSENT);
    if (lost) tell(`NOT SAVED (the server was away): ${lost}`, true);
    addEventListener("pagehide", () => sessionStorage.setItem(UNSENT, [...this.#unsent].map(({ text }) => text).join(", ")));

    for (const key of "123456789") {
      const onclick = (event) => {
        event.target.blur();
        this.#mark(key, event);
      };
      $("marker-keys").append(element("button", { type: "button", onclick }, key));
    }
    onSubmit("mark", "marker-text", (text, event) => this.#mark(text, event));
    document.onkeydown = (event) => this.#onKey(event);
  }

  #onKey(event) {
    if (event.key === "Escape") event.target.blur?.();
    if (event.repeat || event.ctrlKey || event.metaKey || event.altKey || event.target.closest("input, textarea, select, dialog")) return;
    if (/^[1-9]$/.test(event.key)) {
      event.preventDefault();
      this.#mark(event.key, event);
    } else if (/^\S$/u.test(event.key)) {
      $("marker-text").focus(); // The letter lands in the box, and begins a marker.
    }
  }

  // A marker keeps the time of its key press, however late it gets through. Only this server takes it.
  async #mark(text, event) {
    const marker = { text, at_unix_s: serverTimeOf(event), instance: this.#instance };
    this.#unsent.add(marker);
    for (;;) {
      try {
        await call("markers", marker);
        return this.#unsent.delete(marker);
      } catch (error) {
        const again = !error.status || error.status === 429;
        tell(`NOT SAVED${again ? " yet, trying again" : ` (${error.message})`}: ${text}`, true);
        if (error.status === 400) this.#unsent.delete(marker);
        if (!again) return;
        await new Promise((resume) => setTimeout(resume, RETRY_MS));
      }
    }
  }

  async show({ recording, finished, marker_count }) {
    const owner = recording ?? finished;
    if (owner !== this.#owner) {
      this.#owner = owner;
      this.#list([], 0);
    }
    if (!owner || marker_count === this.#listedCount || this.#listing) return;
    this.#listing = true;
    try {
      const { markers } = await call(`markers?last=${LISTED}`);
      if (owner === this.#owner) this.#list(markers, marker_count);
    } catch {
      // The next status asks again.
    } finally {
      this.#listing = false;
    }
  }

  #list(markers, count) {
    list("markers", markers.reverse().map(({ file_time_sec, text }) => [`${file_time_sec.toFixed(2)} s `, text]));
    write("marker-count", markers.length ? String(count) : "");
    this.#listedCount = count;
  }
}
