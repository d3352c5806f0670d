// The page's state and controls. Text from outside reaches the page only as textContent.

import { Traces, spectrumPlot, trendPlot } from "./plots.js";

const $ = (id) => document.getElementById(id);
// The server sends a status four times a second, even when the stream has stopped.
const SILENCE_MS = 1500;
const STATES = { connecting: "… Waiting for samples", stalled: "✕ Stream stopped", ended: "■ Stream ended" };

async function call(path, body) {
  const response = await fetch(`api/${path}`, body && { method: "POST", body: JSON.stringify(body) });
  const reply = await response.json();
  if (!response.ok) throw Object.assign(new Error(reply.error), { status: response.status });
  return reply;
}

// Only a real change is written, so that a screen reader is not told the same thing again.
function write(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text;
}

function list(id, items) {
  if ($(id).textContent === items.flat().join("")) return;
  $(id).replaceChildren(...items.map(([lead, rest]) => {
    const item = document.createElement("li");
    item.append(Object.assign(document.createElement("strong"), { textContent: lead }), rest);
    return item;
  }));
}

function svg(name, attributes, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.textContent = text;
  return element;
}

const about = await call("health");
write("source", (about.synthetic ? "Synthetic signal. " : "") + about.source);
const traces = new Traces($("traces"), about.channels, about.sampling_rate_hz);
const showSpectrum = spectrumPlot($("spectrum"));
const showTrend = trendPlot($("trend"));
const sensors = new Map(about.channels.map((name) => {
  const [x, y] = about.positions[name];
  const sensor = svg("g", { transform: `translate(${x} ${-y})` });
  sensor.append(svg("rect", { x: -0.135, y: -0.135, width: 0.27, height: 0.27 }), svg("text", { y: -0.01 }, name), svg("text", { y: 0.085 }));
  $("head").append(sensor);
  return [name, sensor];
}));

function showElectrodes(channels) {
  const faults = new Map();
  for (const [name, sensor] of sensors) {
    const channel = channels.find((each) => each.name === name);
    sensor.setAttribute("class", channel?.status ?? "");
    sensor.lastChild.textContent = { pass: "✓", flagged: "✕" }[channel?.status] ?? "?";
    if (channel?.fault) faults.set(channel.fault, [...(faults.get(channel.fault) ?? []), channel]);
  }
  const advice = [...faults].map(([fault, hit]) => [`✕ ${hit.map((each) => each.name).join(", ")}: ${fault}`, ` – ${hit[0].remedy}.`]);
  if (!advice.length) advice.push(channels.length ? ["✓ All electrodes pass.", ""] : ["? Not measured.", ""]);
  list("advice", advice);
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
  write("trouble", trouble ?? "");
  $("trouble").hidden = !trouble;
}

let recorder = {};
let refusal = null;

function showRecorder(next, canStart) {
  if (next.finished && next.finished !== recorder.finished) showReport(next.finished);
  recorder = next;
  write("record", next.recording ? "■ Stop recording" : "● Start recording");
  $("record").title = next.recording ?? "";
  $("record").classList.toggle("on", !!next.recording);
  $("record").disabled = !next.recording && !canStart;
}

async function showReport(name) {
  $("report").hidden = false;
  $("open-report").hidden = true;
  write("answer", "");
  write("verdict", `Saved ${name}. Analysing…`);
  list("summary", []);
  try {
    const report = await call("report", {});
    write("verdict", `Saved ${name}. Quality: ${report.quality_status}.`);
    list("summary", report.summary.map((line) => ["", line]));
    $("open-report").hidden = false;
  } catch (error) {
    write("verdict", `Saved ${name}, but there is no report: ${error.message}`);
  }
}

let watchdog;

function showStatus(status) {
  const { stream } = status;
  const stale = status.status === "waiting_for_data";
  const slow = stream.too_slow ? "The link is too slow for the stream. Move the laptop closer." : null;
  showState(STATES[stream.status] ?? (stale ? "… Catching up" : "✓ Streaming"), stale, refusal ?? stream.last_error ?? slow);
  const battery = stream.battery_v === null ? "not measured" : `${stream.battery_v.toFixed(2)} V`;
  write("link", `Battery ${battery} · resent ${stream.resent_samples} · lost ${stream.lost_samples}`);
  showElectrodes(status.channels);
  showFigures(status);
  showRecorder(status.recorder, stream.status !== "ended");
  clearTimeout(watchdog);
  watchdog = setTimeout(() => {
    showState("✕ No server", true, "Inion is not answering. Is `inion live` still running?");
    write("link", "");
    showElectrodes([]);
    showFigures({ withheld: "the server is not answering" });
    $("record").disabled = true;
  }, SILENCE_MS);
}

const events = new EventSource("api/events");
const on = (name, show) => events.addEventListener(name, (event) => show(JSON.parse(event.data)));
on("status", showStatus);
on("samples", (samples) => traces.add(samples));
on("marker", (marker) => {
  traces.mark(marker);
  write("marked", `${marker.recorded ? "Marked" : "NOT SAVED (not recording)"} at ${marker.time_sec.toFixed(2)} s: ${marker.text}`);
});
events.onopen = async () => showTrend((await call("status")).history);

// A marker keeps the time of its key press, however late it gets through.
async function mark(text, event) {
  const at_unix_s = (Date.now() - (performance.now() - event.timeStamp)) / 1000;
  for (;;) {
    try {
      return await call("markers", { text, at_unix_s });
    } catch (error) {
      const again = !error.status || error.status === 429;
      write("marked", `NOT SAVED${again ? " yet, trying again" : ` (${error.message})`}: ${text}`);
      if (!again) return;
      await new Promise((resume) => setTimeout(resume, 500));
    }
  }
}

function onSubmit(form, input, act) {
  $(form).onsubmit = (event) => {
    event.preventDefault();
    const text = $(input).value;
    $(input).value = "";
    if (text.trim()) act(text, event);
  };
}

onSubmit("mark", "marker-text", mark);
onSubmit("ask", "question", async (question) => {
  write("answer", "…");
  write("answer", await call("ask", { question }).then((reply) => reply.answer, (error) => error.message));
  $("replies").scrollTop = 0;
});
document.onkeydown = (event) => {
  const plain = !(event.repeat || event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input"));
  if (plain && /^[1-9]$/.test(event.key)) {
    event.preventDefault();
    mark(event.key, event);
  }
  if (event.key === "Escape") event.target.blur?.();
};
$("record").onclick = async () => {
  $("record").blur(); // Or the space bar would stop the recording.
  refusal = await call(`recording/${recorder.recording ? "stop" : "start"}`, {}).then(() => null, (error) => error.message);
};
$("spacing").onchange = (event) => { traces.spacingUv = +event.target.value; };
