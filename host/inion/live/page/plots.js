// The three plots. They draw what they are given, and leave a blank where there is no value.

const INK = "#000", BLUE = "#004f80", BAD = "#a33200";
const SHOWN_S = 10;
const TREND_S = 240;
// For the eye only: a one-pole high-pass at about 0.5 Hz takes each electrode's offset away.
const HIGH_PASS = 0.0125;

const axis = (more) => ({ stroke: INK, font: "13px system-ui", labelFont: "13px system-ui", labelSize: 16, size: 28, grid: { stroke: "#ddd", width: 1 }, ...more });
const line = (stroke, width) => ({ stroke, width, points: { show: false } });

function plot(element, options) {
  const size = () => ({ width: element.clientWidth, height: element.clientHeight });
  const empty = options.series.map(() => []);
  const made = new uPlot({ ...size(), legend: { show: false }, cursor: { show: false }, ...options }, empty, element);
  new ResizeObserver(() => made.setSize(size())).observe(element);
  return made;
}

function hatching(context) {
  const tile = new OffscreenCanvas(8, 8), pen = tile.getContext("2d");
  pen.strokeStyle = BAD;
  pen.moveTo(0, 8);
  pen.lineTo(8, 0);
  pen.stroke();
  return context.createPattern(tile, "repeat");
}

function* runs(values) {
  for (let at = 0; at < values.length; at++) {
    if (!values[at]) continue;
    const start = at;
    while (values[at]) at++;
    yield [start, at];
  }
}

export class Traces {
  spacingUv = 100;
  #next = 0;
  #markers = [];
  #changed = false;

  constructor(element, channels, rateHz) {
    this.rateHz = rateHz;
    this.rows = channels.map(() => ({ uv: [], flags: [], offset: null }));
    this.plot = plot(element, {
      scales: {
        x: { time: false, range: () => [this.#endS - SHOWN_S, this.#endS] },
        y: { range: [0.3 - channels.length, 1] },
      },
      axes: [
        axis({ values: (_, ticks) => ticks.map((tick) => `${tick} s`) }),
        axis({ size: 48, font: "bold 14px system-ui", splits: () => channels.map((_, at) => -at), values: () => channels }),
      ],
      series: [{}, ...channels.map(() => line(INK, 1))],
      hooks: { drawAxes: [() => this.#annotate()] },
    });
    // Twenty redraws a second look smooth, and spare a laptop's battery.
    setInterval(() => this.#draw(), 50);
  }

  get #endS() { return Math.max(SHOWN_S, this.#next / this.rateHz); }

  add({ start_sample, data_uv, flags }) {
    const most = SHOWN_S * this.rateHz;
    // What this page missed while it was away is not a loss of the recording, so it starts afresh.
    const jumped = start_sample !== this.#next;
    this.rows.forEach((row, at) => {
      if (jumped) Object.assign(row, { uv: [], flags: [], offset: null });
      for (const value of data_uv[at]) {
        if (value === null || row.offset === null || Math.abs(value - row.offset) > 5000) row.offset = value;
        else row.offset += HIGH_PASS * (value - row.offset);
        row.uv.push(value === null ? null : value - row.offset);
      }
      row.uv = row.uv.slice(-most);
      row.flags = row.flags.concat(flags[at]).slice(-most);
    });
    this.#next = start_sample + data_uv[0].length;
    this.#changed = true;
  }

  mark(marker) { this.#markers = [...this.#markers.slice(-200), marker]; }

  #timeS(at) { return (this.#next - this.rows[0].uv.length + at) / this.rateHz; }

  #draw() {
    if (!this.#changed || document.hidden) return;
    this.#changed = false;
    const place = (value, at) => value === null ? null : Math.max(-0.6, Math.min(0.6, value / this.spacingUv)) - at;
    const times = this.rows[0].uv.map((_, at) => this.#timeS(at));
    this.plot.setData([times, ...this.rows.map((row, at) => row.uv.map((value) => place(value, at)))]);
  }

  #annotate() {
    if (!this.plot) return;
    const { ctx, bbox } = this.plot;
    const x = (timeS) => this.plot.valToPos(timeS, "x", true), y = (row) => this.plot.valToPos(-row, "y", true);
    const shade = ([start, stop], top, bottom) => {
      const left = x(this.#timeS(start));
      ctx.fillRect(left, y(top), Math.max(4, x(this.#timeS(stop)) - left), y(bottom) - y(top));
    };
    ctx.save();
    ctx.fillStyle = "#bbb";
    for (const run of runs(this.rows[0].uv.map((value) => value === null))) shade(run, -0.6, this.rows.length - 0.4);
    ctx.fillStyle = this.hatching ??= hatching(ctx);
    this.rows.forEach((row, at) => { for (const run of runs(row.flags)) shade(run, at - 0.45, at + 0.45); });
    Object.assign(ctx, { fillStyle: BLUE, font: `bold ${13 * devicePixelRatio}px system-ui`, textAlign: "right", textBaseline: "top" });
    for (const { time_sec, text } of this.#markers) {
      if (x(time_sec) < bbox.left) continue;
      ctx.fillRect(x(time_sec), bbox.top, 2 * devicePixelRatio, bbox.height);
      ctx.fillText(text.slice(0, 30), x(time_sec) - 4, bbox.top);
    }
    ctx.restore();
  }
}

export function spectrumPlot(element) {
  const made = plot(element, {
    scales: { x: { time: false, range: [1, 45] }, y: { range: (_, __, most) => [-2, Math.max(2, Math.ceil(most ?? 0))] } },
    axes: [
      axis({ label: "Frequency (Hz)" }),
      axis({ label: "µV²/Hz", size: 46, incrs: [1, 2], space: 20, values: (_, ticks) => ticks.map((tick) => +(10 ** tick).toPrecision(1)) }),
    ],
    series: [{}, line(BLUE, 2)],
  });
  return (spectrum) => made.setData(spectrum ? [spectrum.freqs_hz, spectrum.psd_uv2_per_hz.map(Math.log10)] : [[1, 45], [null, null]]);
}

export function trendPlot(element) {
  const made = plot(element, {
    scales: { x: { time: false, range: (_, least, most) => [least ?? 0, Math.max(most ?? 0, (least ?? 0) + 60)] }, y: { range: [0, 100] } },
    axes: [axis({ label: "Time (s)" }), axis({ label: "Relative load", size: 40, space: 25 })],
    series: [{}, { ...line(BLUE, 1.5), points: { show: true, size: 3, fill: BLUE } }],
  });
  const points = new Map();
  return (values) => {
    for (const { time_sec, visual_load_index } of values) points.set(time_sec, visual_load_index);
    const last = values.at(-1)?.time_sec ?? 0, first = Math.max(0, last - TREND_S);
    for (const time of points.keys()) if (time < first || time > last) points.delete(time);
    const times = Array.from({ length: last - first + 1 }, (_, at) => first + at);
    made.setData([times, times.map((time) => points.get(time) ?? null)]);
  };
}
