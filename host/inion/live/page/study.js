// A study: who is being recorded, the day's recordings with their verdicts and notes, and the results of them all.

import { $, element, enable, list, onPress, show, showRefusal, write } from "./dom.js";
import { NoteBoxes } from "./notes.js";
import { call } from "./server.js";

const refused = (error) => showRefusal(error.message);

// Puts these children in place, unless they are there already.
function fill(id, children) {
  const there = [...$(id).children];
  if (children.length !== there.length || children.some((child, at) => child !== there[at])) $(id).replaceChildren(...children);
}

export class Study {
  #study = null;
  #seen = "";
  #isRecording = false;
  // Requests go one after another, so that no reply is drawn over a newer one.
  #queue = Promise.resolve();
  #notes = new NoteBoxes((change, saved) => this.#send("study/note", change, saved));
  // Each recording's row, by all that it shows but the text of its notes.
  #rows = new Map();

  constructor() {
    $("participant").onsubmit = (event) => {
      event.preventDefault();
      this.#chooseTyped(event.submitter?.id === "correct");
    };
    $("participant-id").oninput = () => this.#offerCorrection();
    onPress("next", () => this.#choose({ id: this.#study.next_id }));
    onPress("group", () => this.#send("study/group", {}));
    onPress("bids", async () => {
      if (!$("mains").value) throw new Error("Choose the mains frequency of the place where you recorded.");
      return this.#send("study/bids", { mains_hz: +$("mains").value });
    });
  }

  get hasProtocol() { return !!this.#study?.protocol; }

  recording(name) { return this.#study?.recordings.find((each) => each.name === name); }

  // Resolves with the participant whom the page shows. Rejects if it is in doubt who is in the chair.
  async ready() {
    await this.#queue;
    if ($("participant-id").value.trim()) throw new Error("Press Choose for the id that you typed, or clear it.");
    const { participant, counted_run_count } = this.#study ?? {};
    // If Next was forgotten, two people would be averaged as one.
    if (counted_run_count && !confirm(`${participant} has been recorded already. Is this the same person again?`)) {
      throw new Error("For a new person, press Next.");
    }
    return participant;
  }

  setAside(recording) { return this.#send("study/use", { recording, used: false }); }

  show({ study_revision, recorder }) {
    if (study_revision === null) return;
    if ($("day").hidden) this.#notes.sendDrafts();
    $("day").hidden = false;
    this.#isRecording = !!recorder.recording;
    for (const id of ["participant-id", "choose", "correct", "next", "group"]) enable(id, !this.#isRecording && !!this.#study);
    enable("bids", true);
    const seen = `${study_revision} ${recorder.recording}`;
    if (seen !== this.#seen) this.#send("study").catch(() => { this.#seen = ""; });
    this.#seen = seen;
  }

  #offerCorrection() { $("correct").hidden = !this.#study?.can_correct || !$("participant-id").value.trim(); }

  #chooseTyped(corrects) {
    const id = $("participant-id").value;
    if (!id.trim()) return showRefusal("Type an id first.");
    this.#choose({ id, corrects }).catch(refused);
  }

  async #choose(choice) {
    await this.#send("study/participant", choice, () => { $("participant-id").value = ""; });
    $("participant-id").blur();
    showRefusal(null);
  }

  async #changeId(recording, participant) {
    const id = prompt(`Whose recording is ${recording}? Type the right id.`, participant)?.trim();
    if (!id || id === participant) return;
    await this.#queue; // The note may still be on its way.
    const note = this.recording(recording).note_before.trim();
    const question = `This was typed just before it:\n\n${note}\n\nPress OK if that is about ${id}, or Cancel to leave it with ${participant}.`;
    await this.#send("study/change-id", { recording, id, takes_note_before: !!note && confirm(question) });
  }

  #send(path, body, succeeded = () => {}) {
    const done = this.#queue.then(async () => {
      const study = await call(path, body);
      succeeded();
      this.#draw(study);
    });
    this.#queue = done.catch(() => {});
    return done;
  }

  #draw(study) {
    this.#study = study;
    const { participant } = study, focused = document.activeElement;
    write("study-name", study.folder);
    write("present", participant ?? "not chosen");
    write("next", `Next: ${study.next_id}`);
    this.#offerCorrection();
    write("correct", `Same person: ${participant} was mistyped`);
    const owner = this.#isRecording ? "this recording" : `${participant}'s ${study.can_correct ? "next" : "last"} recording`;
    write("note-owner", !participant ? "" : `Notes for ${owner}.`);
    fill("present-note", participant ? [this.#notes.boxOf({ id: study.note_id, text: study.notes })] : []);
    const order = study.order.length ? `: ${study.order.join(", then ")}` : "";
    write("plan", !participant ? "Choose a participant, fit the electrodes, and start." : study.protocol ? `${study.protocol}${order}.` : "");
    show("again", study.counted_run_count && !this.#isRecording ? `${participant} has been recorded. For a new person, press Next.` : null);
    fill("recordings", [...study.recordings.map((recording) => this.#row(recording)), ...study.waiting_notes.map((note) => this.#waitingRow(note))]);
    this.#drawResults(study);
    // A box that is being typed in keeps the keyboard, also when it has moved to its recording's row.
    if (focused !== document.activeElement) focused.focus();
  }

  #drawResults({ group, bids, mains_hz }) {
    const lines = (result, working, outdated) => ({ working: [working], outdated: [outdated] })[result?.state] ?? result?.summary ?? [];
    list("group-summary", lines(group, "Analysing…", "The recordings have changed. Press Group result again.").map((line) => ["", line]));
    $("open-group").hidden = group?.state !== "current";
    const where = bids?.state === "current" ? [`The BIDS copy is in ${bids.folder}.`] : [];
    list("bids-summary", [...where, ...lines(bids, "Exporting…", "The BIDS copy is not up to date.")].map((line) => ["", line]));
    if (mains_hz && !$("mains").value) $("mains").value = mains_hz;
  }

  // A row is made afresh if a box of its own has been in another since.
  #rowWith(key, boxes, make) {
    const kept = this.#rows.get(key);
    if (!kept || !boxes.every((box) => kept.contains(box))) this.#rows.set(key, make());
    return this.#rows.get(key);
  }

  #waitingRow(note) {
    const box = this.#notes.boxOf(note);
    return this.#rowWith(`${note.id} ${note.participant}`, [box], () => element("li", {}, element("span", {}, `${note.participant}, with no recording`), box));
  }

  #row({ name, participant, used, report, problem, order, notes }) {
    const toggle = (event) => event.detail > 1 || this.#send("study/use", { recording: name, used: !used }).catch(refused);
    const changeId = () => this.#changeId(name, participant).catch(refused);
    const boxes = notes.map((note) => this.#notes.boxOf(note)), verdict = problem ?? report?.grade ?? "…";
    const key = JSON.stringify([name, used, verdict, order, this.#isRecording, notes.map(({ id }) => id)]);
    return this.#rowWith(key, boxes, () => element("li", { className: used ? "" : "aside" },
      element("span", {}, name.replace(/\.inion$/, "")),
      element("p", {},
        element("strong", {}, verdict),
        element("a", { href: `reports/${encodeURIComponent(name)}/report.html`, target: "_blank" }, "Report"),
        order.length > 1 ? ` ${order.join(", then ")}` : ""),
      element("div", {},
        element("button", { type: "button", onclick: toggle }, used ? "Set aside" : "Use"),
        // Its dialog stops the page, and so would silence a running protocol's tones.
        element("button", { type: "button", onclick: changeId, disabled: this.#isRecording }, "Change id")),
      ...boxes));
  }
}
