// The gate in the participant's window: the question, its patches and their flashing, or its tones.
//
// The server starts a challenge only once this has said that the whole question is in view. It gets the time of every
// frame, so a frame that comes late is scored where it really was.

import { element } from "../dom.js";

const HIGH_HZ = 880, LOW_HZ = 440, DONE_HZ = [523, 659, 784];
const LARGEST_TEXT_PX = 24, SMALLEST_TEXT_PX = 14;
const LAST_WORDS_MS = 900;
const CODE_HZ = 60, FASTEST_CODE_HZ = 80;

export default async function (page) {
  const style = element("link", { rel: "stylesheet", href: "gate/gate.css" });
  await new Promise((loaded) => { style.onload = loaded; document.head.append(style); });
  // `current` is what is on the screen: { nonce, patches, ending, hasSounded }.
  let turn = null, current = null, releaseTimer, posting = Promise.resolve();

  // One after another, so that frames arrive in order. If the server has gone, the window ends the turn by itself.
  function tell(path, body) {
    posting = posting.then(() => page.inion.post(`api/gate/${path}`, body)).catch(() => {});
  }

  function stop(reason) {
    if (current) tell("stop", { nonce: current.nonce, reason });
    end();
    turn?.release();
  }

  function end() {
    current?.ending.abort();
    if (current?.hasSounded) DONE_HZ.forEach((hz, at) => setTimeout(() => page.tone(hz), 200 * at));
    current = null;
  }

  function takeScreen() {
    clearTimeout(releaseTimer);
    if (turn) return true;
    turn = page.take();
    turn?.signal.addEventListener("abort", () => {
      turn = null;
      stop("stopped");
    });
    return !!turn;
  }

  // The text is made smaller until all of it is in view. False if it never is.
  function fit(text) {
    for (let sizePx = LARGEST_TEXT_PX; sizePx >= SMALLEST_TEXT_PX; sizePx -= 2) {
      text.style.fontSize = `${sizePx}px`;
      if (text.scrollHeight <= text.clientHeight && text.scrollWidth <= text.clientWidth) return true;
    }
    return false;
  }

  function ask({ nonce, lead, quoted, instruction, patches: labels }) {
    end();
    if (!takeScreen()) return;
    const lines = quoted.map((line) => element("p", { dir: "ltr" }, line));
    const text = element("div", { className: "gate-text" }, element("p", { className: "gate-lead" }, lead));
    if (lines.length) text.append(element("blockquote", {}, ...lines));
    text.append(element("p", { className: "gate-instruction" }, instruction));
    const patches = labels.map(() => element("div", { className: "gate-patch" }));
    const cells = labels.map((label, at) => element("div", {}, element("span", {}, label), patches[at]));
    const isMenu = labels.length > 2;
    const answers = element("div", { className: isMenu ? "gate-menu" : "gate-answers" }, ...cells);
    turn.element.replaceChildren(element("div", { className: "gate-question" }, text, answers));
    current = { nonce, patches, ending: new AbortController(), hasSounded: false };
    const isWhole = () => fit(text) && answers.scrollHeight <= answers.clientHeight;
    addEventListener("resize", () => isWhole() || stop("too_long"), { signal: current.ending.signal });
    if (isWhole()) tell("shown", { nonce });
    else stop("too_long");
  }

  async function flash({ nonce, codes }) {
    const { patches, ending } = current, { rateHz } = page.inion;
    // On a fast screen, each frame of a code lasts several of the screen's.
    const step = Math.max(Math.round(rateHz / CODE_HZ), Math.ceil(rateHz / FASTEST_CODE_HZ));
    const draw = (frame) => {
      patches.forEach((patch, at) => patch.classList.toggle("lit", codes[at][Math.floor(frame / step)] === "1"));
    };
    const onFrames = (first, timesS) => {
      const times_s = timesS.filter((_, at) => (first + at) % step === 0);
      if (times_s.length) tell("frames", { nonce, first: Math.ceil(first / step), times_s });
    };
    await page.inion.show(codes[0].length * step, draw, { signal: ending.signal, onFrames });
    for (const patch of patches) patch.classList.remove("lit");
  }

  function tone({ is_high }) {
    current.hasSounded = true;
    page.tone(is_high ? HIGH_HZ : LOW_HZ);
  }

  function close({ lead }) {
    end();
    turn.element.replaceChildren(element("p", { className: "gate-last-words" }, lead));
    releaseTimer = setTimeout(() => turn?.release(), LAST_WORDS_MS);
  }

  page.on("gate_screen", (message) => {
    if (message.step === "ask") ask(message);
    else if (message.nonce === current?.nonce) ({ flash, tone, close })[message.step](message);
  });
}
