// Shows a run's trials frame by frame, takes the responses, and reports each trial as it ends.

import { $ } from "../dom.js";
import { call } from "../server.js";

const KEY_NAMES = { " ": "space", ArrowLeft: "left", ArrowRight: "right", ArrowUp: "up", ArrowDown: "down" };
// How long the cell of a code is pointed out, and a checkerboard is seen, before anything changes.
const CUE_S = 1;
// A sound is scheduled this far ahead, so that it starts when the audio clock says and not at the next buffer.
const SOUND_LEAD_S = 0.02;
const PHOTODIODE_FRAMES = 3;

const keyName = (event) => KEY_NAMES[event.key] ?? event.key.toLowerCase();

export class TrialPlayer {
  #inion;
  #stimuli;
  #settings;
  #hasWearer;
  // Reports go one after another, so that the server gets them in order.
  #outbox = Promise.resolve();
  #untold = [];
  #isTelling = false;
  #presses = [];

  constructor(inion, stimuli, settings, hasWearer) {
    this.#inion = inion;
    this.#stimuli = stimuli;
    this.#settings = settings;
    this.#hasWearer = hasWearer;
  }

  get needsSound() { return this.#stimuli.some((stimulus) => stimulus.hasSound); }

  // Returns whether it is a response key.
  takeKey(event) {
    if (!this.#settings.keys.includes(keyName(event))) return false;
    if (!event.repeat) this.#presses.push({ key: keyName(event), atS: this.#inion.serverS(event.timeStamp) });
    return true;
  }

  // Resolves when the trials have run out, or as soon as `signal` aborts. Rejects if a trial could not be reported.
  async play(run, signal) {
    await this.#outbox.catch(() => {});
    const { trials } = await call(`stage/trials?run=${run}`), failing = new AbortController();
    const ending = AbortSignal.any([signal, failing.signal]);
    this.#outbox = Promise.resolve();
    $("photodiode").hidden = !this.#settings.photodiode || !this.#stimuli.some((stimulus) => stimulus.form);
    let previous = null;
    for (const trial of trials) {
      const stimulus = this.#stimuli[trial.kind];
      const report = await this.#showTrial(run, trial, stimulus, previous, ending);
      if (report) this.#outbox = this.#outbox.then(() => this.#inion.post("api/stage/trials", report));
      this.#outbox.catch(() => failing.abort());
      previous = stimulus;
      if (ending.aborted || document.hidden) break;
    }
    for (const stimulus of this.#stimuli) {
      stimulus.clear();
      if (ending.aborted) stimulus.silence();
    }
    $("photodiode").hidden = true;
    await this.#outbox;
  }

  // Returns the trial's report, or null if it was stopped before its onset and so is still to be shown.
  async #showTrial(run, trial, stimulus, previous, signal) {
    const inion = this.#inion, frames = (seconds) => Math.round(seconds * inion.rateHz);
    const isCued = stimulus.form === "codes" || (stimulus.form === "checkerboard" && previous !== stimulus);
    const onset = isCued ? frames(CUE_S) : 0, offset = onset + Math.max(1, frames(stimulus.kind.duration_s));
    // `show` begins by waiting for a frame, which is the last of the gap before.
    const count = offset + Math.max(1, frames(trial.gap_s) - 1), lit = [];
    let soundMs = null;
    const draw = (at) => {
      if (at === 0 && previous !== stimulus) previous?.clear();
      if (at === 0 && isCued) trial.code ? stimulus.cue(trial) : stimulus.rest();
      if (at === onset && stimulus.hasSound) soundMs = stimulus.play(SOUND_LEAD_S);
      if (onset <= at && at < offset) lit.push(stimulus.draw(trial, at - onset, inion.rateHz));
      if (at === offset) stimulus.rest();
      $("photodiode").classList.toggle("lit", !!stimulus.form && onset <= at && at < Math.min(offset, onset + PHOTODIODE_FRAMES));
    };
    const onFrames = (first, timesS) => {
      const frames = timesS.map((timeS, at) => [timeS, lit[first + at - onset] ?? false]);
      this.#tellWearer({ run, number: trial.number, first: first - onset, frames });
    };
    this.#presses = this.#presses.slice(-10);
    const shown = await inion.show(count, draw, { signal, onFrames: this.#hasWearer ? onFrames : undefined });
    if (shown.timesS.length <= onset) return null;

    // A trial with nothing to see has the time of its sound, which no dropped frame moves.
    const onsetS = stimulus.form ? shown.timesS[onset] : inion.serverS(soundMs);
    const press = this.#presses.find(({ atS }) => atS >= onsetS);
    return {
      run,
      number: trial.number,
      onset_s: onsetS,
      duration_s: stimulus.form ? (shown.timesS[offset] ?? shown.timesS.at(-1)) - onsetS : stimulus.kind.duration_s,
      response: press?.key,
      response_time_s: press && press.atS - onsetS,
      bad: inion.whyBad(shown, onset, stimulus.form ? offset : -1),
      clock_error_s: inion.clockErrorS,
    };
  }

  // One request is under way at a time, and the next takes all that has gathered meanwhile.
  async #tellWearer(batch) {
    this.#untold.push(batch);
    if (this.#isTelling) return;
    this.#isTelling = true;
    while (this.#untold.length) await call("stage/seen", this.#untold.splice(0)).catch(() => {}); // The run may be over.
    this.#isTelling = false;
  }
}
