// Draws one view of a recording on the viewer's two canvases. Times are seconds along the analysed signal.
const LABEL_WIDTH = 52;
const TOP = 16;
const BOTTOM = 22;
const COLOURS = { rejected: "#f8dfcd", gap: "#d4d4d4", absent: "#eef1f6", marked: "#0072b233", kept: "#009e7333", marker: "#007a58", fault: "#c23b00" };
const TICKS_S = [0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 86400];

function penFor(canvas) {
  [canvas.width, canvas.height] = [canvas.clientWidth, canvas.clientHeight].map((size) => size * devicePixelRatio);
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "12px system-ui, sans-serif";
  return pen;
}

class Painter {
  // `view` has the viewer's canvas, data, edits, start, width, rowHeight and spacingUv.
  constructor(view) {
    Object.assign(this, { view, pen: penFor(view.canvas), height: view.canvas.clientHeight - BOTTOM });
  }

  x(time) {
    return LABEL_WIDTH + ((time - this.view.start) / this.view.width) * (this.view.canvas.clientWidth - LABEL_WIDTH);
  }

  shade(spans, colour, top = TOP, height = this.height - TOP) {
    this.pen.fillStyle = colour;
    for (const [start, end] of spans.filter((span) => this.view.shows(span))) {
      this.pen.fillRect(this.x(start), top, Math.max(this.x(end) - this.x(start), 1.5), height);
    }
  }

  // Gives the names of the channels that were drawn smaller to fit.
  paint(traces) {
    const { data, edits, dragged, rowHeight } = this.view;
    this.shade(traces.absent.map((span) => span.map((sample) => sample / data.rateHz)), COLOURS.absent);
    this.shade(data.rejections.map(({ start, end }) => [start, end]), COLOURS.rejected);
    this.shade(data.gaps, COLOURS.gap);
    this.shade(data.breaks.map((time) => [time, time]), "#555");
    this.shade([...edits.inView(edits.state.reject), ...(dragged ? [[...dragged].sort((a, b) => a - b)] : [])], COLOURS.marked);
    this.shade(edits.inView(edits.state.keepSpans), COLOURS.kept);
    for (const { start, end, rows } of data.rejections) {
      for (const row of rows) this.shade([[start, end]], `${COLOURS.fault}30`, TOP + row * rowHeight, rowHeight);
    }
    const shrinks = traces.rows.map((values, row) => this.trace(values, row, traces));
    this.markers();
    this.pen.clearRect(0, 0, LABEL_WIDTH, this.height);
    this.labels(shrinks);
    this.ticks();
    return data.channels.filter((_, row) => shrinks[row] > 1);
  }

  // A trace that would leave its row is drawn smaller, and never cut off: that would look like a flat line.
  trace(values, row, { first, step }) {
    const { start, width, rowHeight, spacingUv, edits, data } = this.view;
    const from = Math.max(0, Math.floor((start - first) / step));
    const seen = values.subarray(from, Math.ceil((start + width - first) / step) + 1);
    const [low, high] = seen.reduce(([least, most], value) => (Number.isNaN(value) ? [least, most] : [Math.min(least, value), Math.max(most, value)]), [0, 0]);
    const isBad = edits.isBad(data.channels[row]);
    // A bad channel must not hide its neighbours, and the outer rows have the canvas's edge beside them.
    const [above, below] = [row > 0, row < data.channels.length - 1].map((hasRoom) => (hasRoom && !isBad ? 1.2 : 0.5) * spacingUv);
    const fits = high <= above && -low <= below;
    const shrink = fits ? 1 : Math.max(Math.ceil((high - low) / (above + below)), 1);
    const middleUv = fits ? 0 : (high + low - shrink * (above - below)) / 2;
    this.pen.beginPath();
    seen.forEach((value, at) => {
      const y = TOP + (row + 0.5 - (value - middleUv) / shrink / spacingUv) * rowHeight;
      if (!Number.isNaN(y)) this.pen[Number.isNaN(seen[at - 1] ?? NaN) ? "moveTo" : "lineTo"](this.x(first + (from + at) * step), y);
    });
    this.pen.strokeStyle = isBad ? "#aaa" : "#222";
    this.pen.lineWidth = 0.8;
    this.pen.stroke();
    return shrink;
  }

  markers() {
    const { pen } = this;
    let free = 0;
    pen.fillStyle = COLOURS.marker;
    for (const [onset, duration, text] of this.view.data.markers) {
      if (!this.view.shows([onset, onset + duration])) continue;
      pen.fillRect(this.x(onset), TOP, 1, this.height - TOP);
      pen.fillRect(this.x(onset), TOP - 2, this.x(onset + duration) - this.x(onset), 2);
      const left = Math.max(this.x(onset), LABEL_WIDTH) + 2;
      if (left < free) continue;
      pen.fillText(text, left, TOP - 5);
      free = left + pen.measureText(text).width + 4;
    }
  }

  labels(shrinks) {
    const { data, edits, rowHeight } = this.view;
    data.channels.forEach((name, row) => {
      this.pen.fillStyle = edits.isBad(name) ? COLOURS.fault : "#222";
      this.pen.fillText(shrinks[row] > 1 ? `${name} ÷${shrinks[row]}` : name, 0, TOP + (row + 0.5) * rowHeight + 4, LABEL_WIDTH - 4);
    });
  }

  ticks() {
    const { start, width, canvas } = this.view;
    const every = TICKS_S.find((seconds) => seconds >= (width * 70) / canvas.clientWidth) ?? TICKS_S.at(-1);
    const [unit, name] = every >= 1800 ? [3600, "h"] : every >= 120 ? [60, "min"] : [1, "s"];
    this.pen.fillStyle = "#444";
    for (let tick = Math.ceil(start / every); this.x(tick * every) < canvas.clientWidth - 20; tick++) {
      this.pen.fillRect(this.x(tick * every), this.height, 1, 5);
      this.pen.fillText(`${+((tick * every) / unit).toFixed(2)} ${name}`, this.x(tick * every) - 6, this.height + 17);
    }
  }
}

// The bar that shows the whole recording, with its rejections and the part that is in view.
function paintWhole(canvas, { data, duration, start, width }) {
  const pen = penFor(canvas);
  const bar = (from, until) => [(from / duration) * canvas.clientWidth, 1, Math.max(((until - from) / duration) * canvas.clientWidth, 2), 24];
  const rejected = data.rejections.map((rejection) => [rejection.start, rejection.end]);
  for (const [spans, colour] of [[[[0, duration]], "#eee"], [rejected, "#e69f6a"], [data.gaps, "#777"]]) {
    pen.fillStyle = colour;
    for (const span of spans) pen.fillRect(...bar(...span));
  }
  pen.strokeStyle = "#0072b2";
  pen.lineWidth = 2;
  pen.strokeRect(...bar(start, start + width));
}
