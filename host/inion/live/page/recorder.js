// Start and Stop, the verdict on the last recording, and questions about it.

import { $, enable, list, minutes, onPress, onSubmit, write } from "./dom.js";
import { tell } from "./markers.js";
import { call } from "./server.js";

export class Recorder {
  #state = {};
  #study;
  #shown = "";
  // A reply that comes after the page has moved on is dropped.
  #turn = 0;
  #asked = 0;
  // What the last recording's report says, as the end of the verdict.
  #finding = "";

  constructor(study) {
    this.#study = study;
    onPress("record", async () => {
      if (this.#state.recording) return call("recording/stop", {});
      return call("recording/start", { participant: await study.ready() });
    });
    onPress("repeat", () => study.setAside(this.#state.finished));
    onSubmit("ask", "question", (question) => this.#ask(question));
  }

  show(state, canStart) {
    this.#state = state;
    const { recording, finished, stopping, nothing_saved } = state, hasProtocol = this.#study.hasProtocol;
    const [start, stop] = hasProtocol ? ["● Start protocol", "■ Abort"] : ["● Start recording", "■ Stop recording"];
    write("record", stopping ? "… Stopping" : recording ? stop : start);
    $("record").classList.toggle("on", !!recording);
    enable("record", recording ? !stopping : canStart);
    write("file", recording ?? "");
    write("elapsed", recording ? minutes(state.elapsed_s) : "");
    $("repeat").hidden = !this.#study.recording(finished)?.used;
    enable("repeat", true);

    const shown = `${recording} ${finished} ${nothing_saved}`;
    if (shown !== this.#shown) this.#showAfresh(shown, state);
    if (finished) write("verdict", `${this.#standing(finished)} ${this.#finding}`);
  }

  #standing(name) {
    const listed = this.#study.recording(name);
    if (!listed || listed.used) return `Saved ${name}.`;
    return listed.aborted ? `Aborted. ${name} is kept, but set aside.` : `${name} is set aside.`;
  }

  #showAfresh(shown, { finished, nothing_saved }) {
    this.#shown = shown;
    this.#turn++;
    $("report").hidden = !finished && !nothing_saved;
    $("open-report").hidden = true;
    write("verdict", "");
    write("answer", "");
    list("summary", []);
    if (finished) this.#showReport(finished);
    if (nothing_saved) {
      write("verdict", "No samples arrived, so nothing was saved.");
      tell("NOT SAVED: with no samples there is no file, and so no marker.", true);
    }
  }

  async #showReport(name) {
    const turn = this.#turn;
    this.#finding = "Analysing…";
    const report = await call("report", {}).catch((error) => error);
    if (turn !== this.#turn) return;
    this.#finding = report instanceof Error ? `There is no report: ${report.message}` : `Quality: ${report.grade}.`;
    write("verdict", `${this.#standing(name)} ${this.#finding}`);
    if (report instanceof Error) return;
    $("open-report").href = `reports/${encodeURIComponent(name)}/report.html`;
    list("summary", report.summary.map((line) => ["", line]));
    $("open-report").hidden = false;
  }

  async #ask(question) {
    const asked = ++this.#asked;
    write("answer", "…");
    const reply = await call("ask", { question }).catch((error) => ({ answer: error.message }));
    if (asked !== this.#asked) return;
    const about = reply.recording ? `About ${reply.recording}:\n` : reply.not_ready ? `Not ready. ${reply.not_ready}\n` : "";
    write("answer", about + reply.answer);
    $("replies").scrollTop = 0;
  }
}
