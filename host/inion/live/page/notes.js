// The boxes that hold a study's notes. A box belongs to one note for good, so its text cannot reach another.

import { element, showRefusal } from "./dom.js";

const SAVE_MS = 400;
const RETRY_MS = 2000;
// What has been typed and not yet saved is kept in the browser, so that a reload or a restart does not lose it.
const DRAFT = "inion-note ";

class NoteBox {
  #id;
  #send;
  // The stored text that the box last showed. The server keeps any line that is not in it.
  #shown = "";
  #timer = null;
  #isSaving = false;

  constructor(id, send) {
    this.#id = id;
    this.#send = send;
    this.box = element("textarea", { maxLength: 10000, ariaLabel: "Notes", placeholder: "Notes" });
    this.box.oninput = () => {
      this.#keepDraft();
      this.#saveIn(SAVE_MS);
    };
    this.box.onchange = () => this.save();
  }

  show(text) {
    if (this.#isSaving || this.box.value !== this.#shown) return;
    if (this.box.value !== text) this.box.value = text;
    this.#shown = this.box.value;
  }

  async save() {
    clearTimeout(this.#timer);
    const text = this.box.value;
    if (this.#isSaving || text === this.#shown) return;
    this.#isSaving = true;
    const saved = () => {
      this.#shown = text;
      this.#isSaving = false;
      this.#keepDraft();
    };
    try {
      await this.#send({ id: this.#id, text, shown: this.#shown }, saved);
      this.#saveIn(0);
    } catch (error) {
      this.#isSaving = false;
      showRefusal(`The notes are not saved yet: ${error.message}`);
      this.#saveIn(RETRY_MS);
    }
  }

  #saveIn(ms) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.save(), ms);
  }

  #keepDraft() {
    if (this.box.value === this.#shown) localStorage.removeItem(DRAFT + this.#id);
    else localStorage.setItem(DRAFT + this.#id, JSON.stringify({ id: this.#id, text: this.box.value, shown: this.#shown }));
  }
}

export class NoteBoxes {
  #boxes = new Map();
  #send;

  // send(change, saved) posts a change, and calls `saved` before it shows the reply.
  constructor(send) { this.#send = send; }

  // A draft that this study does not know is another's, and stays for that one.
  sendDrafts() {
    for (const key of Object.keys(localStorage).filter((each) => each.startsWith(DRAFT))) {
      const draft = localStorage.getItem(key);
      this.#send(JSON.parse(draft), () => localStorage.getItem(key) === draft && localStorage.removeItem(key)).catch(() => {});
    }
  }

  // The one box of that note, showing its stored text unless the operator has changed that.
  boxOf({ id, text }) {
    if (!this.#boxes.has(id)) this.#boxes.set(id, new NoteBox(id, this.#send));
    this.#boxes.get(id).show(text);
    return this.#boxes.get(id).box;
  }
}
