// The participant's window. It shows a protocol's cues and trials, and lends the screen to other modules between them.
//
// Whatever has the screen holds a *turn*. A turn ends at any key that is not a response, when the window is hidden, and
// when the server goes silent, so nothing can go on flashing that the participant or the operator cannot stop.

import { $, write } from "../dom.js";
import { connect } from "../inion.js";
import { call, listen, loadScripts, on } from "../server.js";
import { audio, soundCue, tone } from "../tones.js";
import { askForKeys, onKey } from "./keyboard.js";
import { prepareStimuli } from "./stimuli.js";
import { TrialPlayer } from "./trials.js";

const SPEAK_EVERY_MS = 500;
const SILENCE_MS = 3000;

const id = `${Math.random()}`;
let inion, openedS, player = null, problem = null, instance;
let isChosen = false, status = null, turn = null, playedCue = null, watchdog, place = placeNow();

// If this changes, the window may be on another screen.
function placeNow() { return [screenX, screenY, screen.width, screen.height, devicePixelRatio].join(); }

function beginTurn(isForTrials) {
  const ending = new AbortController();
  turn = { isForTrials, end: () => ending.abort() };
  document.body.classList.add("busy");
  askForKeys(true);
  const own = turn, release = () => {
    if (turn !== own) return;
    turn = null;
    ending.abort();
    document.body.classList.remove("busy");
    askForKeys(false);
    $("lent").hidden = true;
  };
  return { signal: ending.signal, release };
}

const isInProtocol = () => ["running", "paused"].includes(status?.cue?.state);
const pause = (why) => inion.post("api/protocol/pause", { on: true, why }).catch(() => {}); // It may have just ended.

function interrupt(why) {
  if (turn?.isForTrials) pause(why);
  turn?.end();
}

// For another module's script. Null if the screen is not free.
function take() {
  if (turn || !isChosen || !status || isInProtocol() || document.hidden) return null;
  const { signal, release } = beginTurn(false);
  $("lent").replaceChildren();
  $("lent").hidden = false;
  signal.addEventListener("abort", release);
  return { element: $("lent"), signal, release };
}

async function playTrials(cue) {
  playedCue = `${cue.run} ${cue.number}`;
  turn?.end();
  const { signal, release } = beginTurn(true);
  await player.play(cue.run, signal).catch((error) => pause(`A trial was not stored: ${error.message}`.slice(0, 200)));
  release();
}

function showStatus(next) {
  status = next;
  const { cue } = status, isDue = cue?.trials?.showing && isChosen && player;
  if (turn && (turn.isForTrials ? !isDue || playedCue !== `${cue.run} ${cue.number}` : isInProtocol())) turn.end();
  if (isDue && !turn && playedCue !== `${cue.run} ${cue.number}`) playTrials(cue);
  write("cue-text", isDue ? "" : cue?.text ?? "");
  soundCue(cue);
  showSetup();
  clearTimeout(watchdog);
  watchdog = setTimeout(showSilence, SILENCE_MS);
}

function showSilence() {
  interrupt("The participant's window lost touch with Inion.");
  status = null;
  write("cue-text", "Please wait.");
}

function showSetup() {
  const rate = inion.rateHz ? `This screen shows ${inion.rateHz.toFixed(1)} frames a second.` : "Measuring the screen…";
  write("screen", isChosen ? problem ?? rate : "Another window is the participant's. Reload this one to use it.");
  const isSetUp = !!document.fullscreenElement || status?.cue?.state === "running";
  $("setup").hidden = isChosen && !problem && isSetUp;
}

async function speak() {
  const isSilent = player?.needsSound && audio().state !== "running";
  const window = {
    id,
    opened_s: openedS,
    rate_hz: inion.rateHz,
    hidden: document.hidden,
    problem: problem ?? (isSilent ? "Click in the participant's window, to turn its sound on." : null),
  };
  // If the server is away, the next try may reach it.
  await call("stage/window", window).then((reply) => { isChosen = reply.is_chosen; }, () => {});
  if (!isChosen) turn?.end();
}

async function keepSpeaking() {
  for (;;) {
    await new Promise((resume) => setTimeout(resume, SPEAK_EVERY_MS));
    if (place !== placeNow() && !document.hidden) {
      interrupt("The participant's window was moved.");
      place = placeNow();
      await inion.measureScreen();
    }
    if (turn) askForKeys(true);
    await speak();
  }
}

onKey((event) => {
  if (turn?.isForTrials && player.takeKey(event)) return true;
  interrupt("A key was pressed that is not a response.");
});
// The browser keeps Escape to itself when that ends the full screen.
document.addEventListener("fullscreenchange", () => document.fullscreenElement || interrupt("The full screen was ended."));
document.addEventListener("visibilitychange", () => {
  if (document.hidden && turn?.isForTrials) pause("The participant's window was hidden.");
  // What is being shown sees this event too, and must hear of it first to give the right reason.
  if (document.hidden) setTimeout(() => turn?.end());
  if (inion) speak();
});
for (const name of ["click", "keydown"]) addEventListener(name, () => audio().resume());
$("full-screen").onclick = (event) => {
  event.target.blur(); // Or the space bar would press it again.
  document.documentElement.requestFullscreen().catch(() => {});
};

try {
  const setup = await call("setup"), settings = await call("stage/stimuli");
  inion = await connect();
  openedS = inion.serverS(0);
  if (settings) {
    const stimuli = await prepareStimuli(settings).catch((error) => { problem = error.message; });
    if (stimuli) player = new TrialPlayer(inion, stimuli, settings, setup.has_virtual_wearer);
  }
  await speak();
  keepSpeaking();
  on("status", showStatus);
  on("health", (about) => {
    instance ??= about.instance;
    if (instance !== about.instance) location.reload();
  });
  await loadScripts(setup.participant_scripts, { on, take, tone, inion });
  listen("?without=samples");
} catch (error) {
  write("screen", error.message);
}
