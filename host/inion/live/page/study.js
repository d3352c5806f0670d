// A study: who is being recorded, and the day's recordings with their verdicts.

import { $, element, enable, onPress, show, showRefusal, write } from "./dom.js";
import { call } from "./server.js";

const SAVE_NOTES_MS = 800;

export class Study {
  #study = null;
  #seen = "";
  // Requests go one after another, so that Start never overtakes the id that was typed just before it.
  #queue = Promise.resolve();
  #notesTimer = null;

  constructor() {
    $("participant").onsubmit = (event) => {
      event.preventDefault();
      document.activeElement.blur();
    };
    $("participant-id").onchange = () => this.#choose($("participant-id").value).catch((error) => showRefusal(error.message));
    $("participant-notes").oninput = () => {
      clearTimeout(this.#notesTimer);
      this.#notesTimer = setTimeout(() => this.#saveNotes(), SAVE_NOTES_MS);
    };
    $("participant-notes").onchange = () => this.#saveNotes();
    onPress("next", async () => {
      await this.ready();
      await this.#choose(this.#study.next_id);
    });
  }

  get hasProtocol() { return !!this.#study?.protocol; }

  isUsed(name) { return this.#study?.recordings.some((each) => each.name === name && each.used); }

  // Resolves once the server has the id in the box, and rejects if it has refused that id.
  async ready() {
    await this.#queue;
    const typed = $("participant-id").value;
    if (this.#study && typed && typed !== this.#study.participant) await this.#choose(typed);
  }

  setAside(recording) { return this.#send("study/use", () => ({ recording, used: false })); }

  show({ study_revision, recorder }) {
    if (study_revision === null) return;
    $("day").hidden = false;
    $("participant-id").disabled = !!recorder.recording;
    enable("next", !recorder.recording && !!this.#study?.next_id);
    const seen = `${study_revision} ${recorder.recording}`;
    if (seen !== this.#seen) this.#send("study").catch(() => { this.#seen = ""; });
    this.#seen = seen;
  }

  async #choose(id) {
    if (!id.trim()) return;
    // Notes that were typed before anyone was chosen are this participant's.
    const notes = () => (!this.#study?.participant && $("participant-notes").value) || null;
    await this.#send("study/participant", () => ({ id, notes: notes() }));
    $("participant-id").value = this.#study.participant;
    showRefusal(null);
  }

  #saveNotes() {
    clearTimeout(this.#notesTimer);
    const notes = $("participant-notes").value, timer = this.#notesTimer;
    if (!$("participant-id").value) return;
    this.#send("study/participant", () => ({ id: this.#study.participant ?? $("participant-id").value, notes }))
      .then(() => { if (this.#notesTimer === timer) this.#notesTimer = null; })
      .catch((error) => showRefusal(`The notes were not saved: ${error.message}`));
  }

  #send(path, body = () => undefined) {
    const done = this.#queue.then(async () => this.#draw(await call(path, body())));
    this.#queue = done.catch(() => {});
    return done;
  }

  #draw(study) {
    if (study.participant !== this.#study?.participant && study.participant) $("participant-id").value = study.participant;
    this.#study = study;
    if (study.participant && this.#notesTimer === null) $("participant-notes").value = study.notes;
    write("study-name", study.folder);
    write("plan", !study.participant ? "Enter an id, fit the electrodes, and start." : study.protocol ? `${study.protocol}: ${study.order.join(", then ")}.` : "");
    show("again", study.counted_run_count ? `${study.participant} has been recorded. For a new person, press Next.` : null);
    $("cue-window").hidden = !study.protocol;
    $("recordings").replaceChildren(...study.recordings.map((recording) => this.#row(recording)));
  }

  #row({ name, participant, used, report, problem }) {
    const onclick = (event) => {
      if (event.detail > 1) return;
      this.#send("study/use", () => ({ recording: name, used: !used })).catch((error) => showRefusal(error.message));
    };
    const changeId = () => {
      const id = prompt(`Whose recording is ${name}? Type the right id.`, participant);
      if (id?.trim()) this.#send("study/change-id", () => ({ recording: name, id })).catch((error) => showRefusal(error.message));
    };
    return element("li", { className: used ? "" : "aside" },
      element("span", {}, name.replace(/\.inion$/, "")),
      element("strong", {}, problem ?? (report ? report.grade : "…")),
      element("a", { href: `reports/${encodeURIComponent(name)}`, target: "_blank" }, "Report"),
      element("div", {},
        element("button", { type: "button", onclick }, used ? "Set aside" : "Use"),
        // Its dialog stops the page, and so would silence a running protocol's tones.
        element("button", { type: "button", onclick: changeId, disabled: $("participant-id").disabled }, "Change id")));
  }
}
