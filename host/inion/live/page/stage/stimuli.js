// A protocol's stimuli, made ready before any run so that showing one costs a frame nothing but a change of class.

import { $, element } from "../dom.js";
import { audio, tone } from "../tones.js";

// As shares of the window's shorter side.
const SIZES = { text: 0.12, image: 0.5, circle: 0.3, square: 0.3, triangle: 0.3, checkerboard: 0.9, codes: 0.8 };
const CODE_FRAMES_PER_S = 60;

class Stimulus {
  #node = null;
  #buffer = null;
  #playing = null;
  #codes;

  constructor(kind, codes) {
    this.kind = kind;
    this.#codes = codes;
    this.form = kind.shape ?? (kind.image ? "image" : kind.text ? "text" : null);
    this.hasSound = !!(kind.sound || kind.tone_hz);
  }

  async prepare(files) {
    const { kind, form } = this, address = (name) => `api/stage/files/${files.indexOf(name)}`;
    const unreadable = (name) => () => { throw new Error(`This browser cannot read ${name}.`); };
    if (kind.sound) {
      const decode = async (response) => audio().decodeAudioData(await response.arrayBuffer());
      this.#buffer = await fetch(address(kind.sound)).then(decode).catch(unreadable(kind.sound));
    }
    if (!form) return;
    if (!CSS.supports("color", kind.color)) throw new Error(`${kind.color} is not a color. Write it as red or #ff0000.`);
    this.#node = form === "image" ? element("img", { src: address(kind.image), decoding: "sync", alt: "" }) : element("div", { className: form }, kind.text ?? "");
    this.#node.style.setProperty("--size", `${100 * (kind.size ?? SIZES[form])}vmin`);
    this.#node.style.setProperty("--color", kind.color);
    if (form === "codes") this.#node.append(...Object.keys(this.#codes).map(() => element("div")));
    if (form === "image") await this.#node.decode().catch(unreadable(kind.image));
    $("stimuli").append(this.#node);
  }

  // Before a trial of codes, its cell is pointed out.
  cue({ code }) {
    Object.keys(this.#codes).forEach((name, cell) => this.#node.children[cell].classList.toggle("cued", name === code));
    this.#show(true);
  }

  // Draws a frame, counted from the onset. Returns whether what the participant is to look at is lit.
  draw({ code, frames_per_cycle }, frame, rateHz) {
    if (this.form === "codes") {
      const step = Math.floor(frame / Math.round(rateHz / CODE_FRAMES_PER_S)), isLit = (bits) => bits[step % bits.length] === "1";
      Object.values(this.#codes).forEach((bits, cell) => this.#node.children[cell].classList.toggle("lit", isLit(bits)));
      return isLit(this.#codes[code]);
    }
    if (this.form === "checkerboard" && frame === 0) this.#node.classList.toggle("swapped");
    const isLit = !frames_per_cycle || frame % frames_per_cycle < Math.floor(frames_per_cycle / 2);
    this.#show(isLit);
    return isLit;
  }

  // A checkerboard shows before its first reversal and between them, and so do the cells of codes.
  rest() {
    for (const cell of this.#node?.querySelectorAll("div") ?? []) cell.className = "";
    this.#show(this.form === "checkerboard" || this.form === "codes");
  }

  clear() {
    this.rest();
    this.#show(false);
  }

  // Starts its sound in `leadS`. Returns the time, on this page's clock, at which that leaves the loudspeaker.
  play(leadS) {
    const atS = audio().currentTime + leadS;
    if (this.#buffer) {
      this.#playing = new AudioBufferSourceNode(audio(), { buffer: this.#buffer });
      this.#playing.connect(audio().destination);
      this.#playing.start(atS, 0, this.kind.duration_s);
    } else {
      this.#playing = tone(this.kind.tone_hz, this.kind.duration_s, atS);
    }
    const { contextTime, performanceTime } = audio().getOutputTimestamp();
    return performanceTime + 1000 * (atS - contextTime);
  }

  silence() { this.#playing?.stop(); }

  #show(isOn) {
    if (!this.#node) return;
    this.#node.classList.toggle("on", isOn);
    // The cross would lie over a word, a picture or a cell.
    document.body.classList.toggle("no-cross", isOn && !this.kind.flicker_hz.length && ["text", "image", "codes"].includes(this.form));
    document.body.classList.toggle("red-cross", isOn && this.form === "checkerboard");
  }
}

// Rejects with a sentence for the operator if one of them cannot be shown.
export async function prepareStimuli({ kinds, files, codes }) {
  const stimuli = kinds.map((kind) => new Stimulus(kind, codes));
  for (const stimulus of stimuli) await stimulus.prepare(files);
  return stimuli;
}
