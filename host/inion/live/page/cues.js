// The operator's view of a protocol: what it needs before it can start, its cue, and how far it has got.

import { $, enable, minutes, onPress, show, showRefusal, write } from "./dom.js";
import { call } from "./server.js";
import { passKeysOn } from "./stage/keyboard.js";
import { audio, soundCue } from "./tones.js";

let paused = false, isAgreeing = false;

function progress({ block, block_number, block_count, trials, left_s }) {
  const left = `${minutes(Math.ceil(left_s))} left`;
  if (trials) return `${trials.shown_count} of ${trials.count} trials · ${trials.bad_count} bad · ${left}`;
  return block ? `${block} · block ${block_number} of ${block_count} · ${left}` : "";
}

// With an empty status, nothing is shown.
export function showProtocol({ cue = null, not_ready, flashing_agreed, screen_rate_hz }) {
  const active = cue?.state === "running" || cue?.state === "paused";
  paused = cue?.state === "paused";
  $("cue").hidden = $("pause").hidden = !active;
  enable("pause", active);
  write("pause", paused ? "▶ Resume" : "Pause");
  write("cue-text", [cue?.text, cue?.why_paused].filter(Boolean).join(" "));
  write("cue-progress", active ? progress(cue) : "");
  show("not-ready", not_ready);
  write("screen", screen_rate_hz ? `${screen_rate_hz.toFixed(1)} frames a second` : "");
  if (!isAgreeing) $("agreed").checked = !!flashing_agreed;
  $("sound").hidden = !active || audio().state !== "suspended";
  soundCue(cue);
}

for (const name of ["click", "keydown"]) addEventListener(name, () => $("day").hidden || audio().resume());
passKeysOn();
onPress("pause", () => call("protocol/pause", { on: !paused }));
$("agreed").onchange = async () => {
  isAgreeing = true;
  $("agreed").blur(); // Or the space bar would change it again.
  await call("flashing", { on: $("agreed").checked }).catch((error) => showRefusal(error.message));
  isAgreeing = false;
};
// A window of its own can be moved to another screen, and stays in view beside this one. A tab does neither.
$("participant-window").onclick = (event) => {
  if (window.open(event.target.href, event.target.target, "popup,width=900,height=700")) event.preventDefault();
};
