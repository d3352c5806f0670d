// The page's sound. A browser keeps a page silent until someone has touched it, as after a reload.

import { call } from "./server.js";

const CUE_TONE_S = 0.35;
const RAMP_S = 0.01;
const VOLUME = 0.3;

let context, heard;

export const audio = () => context ??= new AudioContext();

// `atS` is on the audio clock. Returns what is playing, which has a `stop` method.
export function tone(hz, durationS = CUE_TONE_S, atS = audio().currentTime) {
  if (audio().state !== "running") return null;
  const oscillator = new OscillatorNode(audio(), { frequency: hz }), volume = new GainNode(audio(), { gain: 0 });
  const rampS = Math.min(RAMP_S, durationS / 4);
  volume.gain.setValueAtTime(0, atS).linearRampToValueAtTime(VOLUME, atS + rampS);
  volume.gain.setValueAtTime(VOLUME, atS + durationS - rampS).linearRampToValueAtTime(0, atS + durationS);
  oscillator.connect(volume).connect(audio().destination);
  oscillator.start(atS);
  oscillator.stop(atS + durationS);
  return oscillator;
}

// Each new cue is sounded once. The one that is showing when the page loads is not new.
export function soundCue(cue) {
  const name = cue && `${cue.run} ${cue.number}`;
  if (cue?.tone_hz && heard !== undefined && name !== heard) {
    call("stage/tone", { cue_number: cue.number, sounded: !!tone(cue.tone_hz) }).catch(() => {});
  }
  heard = name;
}
