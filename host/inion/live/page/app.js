// Builds the page for the server's source, and hands each status to the parts that show it.

import { showProtocol } from "./cues.js";
import { $, element, list, show, write } from "./dom.js";
import { Electrodes } from "./electrodes.js";
import { Markers, showMarked } from "./markers.js";
import { MOST_ROWS, Traces, spectrumPlot, trendPlot } from "./plots.js";
import { Recorder } from "./recorder.js";
import { call, hearClock, listen, loadScripts, on, stopHandling } from "./server.js";
import { Study } from "./study.js";

// The server sends a status four times a second, even when the stream has stopped.
const SILENCE_MS = 1500;
const STATES = { connecting: "… Waiting for samples", stalled: "✕ Stream stopped", ended: "■ Stream ended" };

const study = new Study();
const recorder = new Recorder(study);
const showSpectrum = spectrumPlot($("spectrum"));
const showTrend = trendPlot($("trend"));
let about, traces, electrodes, markers, watchdog, recording, setup;

function describe(next) {
  // Another server, or other channels than were expected: nothing on this page holds any more.
  const channelsChanged = traces && `${next.channels} ${next.sampling_rate_hz}` !== `${about.channels} ${about.sampling_rate_hz}`;
  if (about && (next.instance !== about.instance || channelsChanged)) {
    stopHandling();
    return location.reload();
  }
  about = next;
  write("source", (about.synthetic ? "Synthetic signal. " : "") + about.source);
  markers ??= new Markers(about.instance);
  if (!traces && about.channels.length) buildForChannels(about);
  call("status").then(({ history }) => showTrend(history, true), () => {});
}

function buildForChannels({ channels, sampling_rate_hz }) {
  traces = new Traces($("traces"), channels, sampling_rate_hz);
  electrodes = new Electrodes(about);
  for (let at = 0; at < channels.length; at += MOST_ROWS) {
    const first = Math.max(0, Math.min(at, channels.length - MOST_ROWS));
    $("rows").append(element("option", { value: first }, `${channels[first]} to ${channels.slice(first, first + MOST_ROWS).at(-1)}`));
  }
  $("rows").hidden = channels.length <= MOST_ROWS;
  $("rows").onchange = (event) => traces.showFrom(+event.target.value);
  $("spacing").onchange = (event) => { traces.spacingUv = +event.target.value; };
}

function showFigures({ current, withheld, spectrum, quality }) {
  const bad = quality?.bad_channel_candidates.join(", ");
  write("withheld", withheld ? `Withheld: ${withheld}` : bad ? `Without ${bad}` : "");
  write("power", current?.posterior_alpha_power?.toFixed(1) ?? "–");
  write("peak", current?.alpha_peak_hz?.toFixed(2) ?? (current?.alpha_state ? "none" : "–"));
  write("load", current?.visual_load_index?.toFixed(0) ?? "–");
  showSpectrum(spectrum);
  if (current) showTrend([current]);
}

function showState(text, bad, trouble) {
  write("state", text);
  $("state").classList.toggle("bad", bad);
  document.body.classList.toggle("stale", bad);
  show("trouble", trouble);
}

function showStatus(status) {
  const { stream } = status;
  hearClock(status.now_unix_s);
  const stale = status.status === "waiting_for_data";
  const flowing = status.impedance?.measuring ? "Ω Checking impedance" : stale ? "… Catching up" : "✓ Streaming";
  const slow = stream.too_slow ? "The link is too slow for the stream. Move the laptop closer." : null;
  showState(STATES[stream.status] ?? flowing, stale, stream.last_error ?? slow);
  const battery = stream.battery_v === null ? "" : `Battery ${stream.battery_v.toFixed(2)} V · `;
  write("link", `${battery}resent ${stream.resent_samples} · lost ${stream.lost_samples}`);
  list("source-notes", stream.notes.map((note) => ["", note]));
  electrodes?.show(status);
  if (status.recorder.recording && recording === null) showTrend([], true);
  else showFigures(status);
  recording = status.recorder.recording;
  if (setup) study.show(status);
  showProtocol(status);
  recorder.show(status.recorder, stream.status !== "ended");
  markers.show(status.recorder);
  clearTimeout(watchdog);
  watchdog = setTimeout(showSilence, SILENCE_MS);
}

function showSilence() {
  showState("✕ No server", true, "Inion is not answering. Is `inion live` still running?");
  write("link", "");
  write("elapsed", "");
  electrodes?.show({});
  showFigures({ withheld: "the server is not answering" });
  showProtocol({});
  $("record").disabled = true;
}

function addPanel(title) {
  const panel = element("section", { className: "added" }, element("h2", {}, title));
  document.body.classList.add("with-panels");
  $("panels").append(panel);
  return panel;
}

on("health", describe);
on("status", showStatus);
on("samples", (samples) => traces?.add(samples));
on("marker", (marker) => {
  traces?.mark(marker);
  showMarked(marker);
});
setup = await call("setup").catch((error) => { $("no-token").hidden = error.status !== 401; });
if (setup) {
  $("flashing").hidden = !setup.can_flash;
  $("stage").hidden = !setup.has_participant_window;
  await loadScripts(setup.operator_scripts, { on, addPanel });
}
listen();
