// Pans and zooms over one recording. Times are seconds along the analysed signal.
// A wider view is drawn from the overview, which is always band-passed.
const MOST_DETAILED_S = 120;
const MOST_LISTED_SPANS = 200;

const button = (textContent, onclick) => Object.assign(document.createElement("button"), { textContent, onclick });
const inWords = (span) => `${span[0].toFixed(2)} to ${span[1].toFixed(2)} s`;

class Viewer {
  constructor(root) {
    this.root = root;
    this.data = JSON.parse(root.querySelector("script").textContent);
    const samples = this.data.samples ?? globalThis.inionSamples?.[root.id];
    this.samples = samples?.id === this.data.samplesId ? new Samples(this.data, samples) : null;
    this.edits = new Edits(this.data);
    this.canvas = root.querySelector(".signal");
    this.duration = this.data.length / this.data.rateHz;
    this.spacingUv = this.data.spacingUv;
    this.rowHeight = Math.max(18, Math.min(56, 420 / this.data.channels.length));
    this.canvas.style.height = `${TOP + BOTTOM + this.rowHeight * this.data.channels.length}px`;
    this.drawings = 0;
    this.listen();
    this.show(0, innerWidth < 600 ? 5 : 10);
  }

  input(name) {
    return this.root.querySelector(`[name=${name}]`);
  }

  listen() {
    const zoom = (factor) => this.show(this.start + (this.width * (1 - factor)) / 2, this.width * factor);
    const scale = (factor) => ((this.spacingUv *= factor), this.draw());
    const actions = {
      earlier: () => this.show(this.start - this.width / 2),
      later: () => this.show(this.start + this.width / 2),
      zoomIn: () => zoom(0.5),
      zoomOut: () => zoom(2),
      taller: () => scale(0.5),
      flatter: () => scale(2),
      nextRejection: () => {
        const { rejections } = this.data;
        const next = this.chosen ? rejections[rejections.indexOf(this.chosen) + 1] : rejections.find(({ start }) => start >= this.start);
        this.goTo((next ?? rejections[0]).start, next ?? rejections[0]);
      },
      save: () => this.edits.save(),
      discard: () => (this.edits.discard(), this.draw()),
    };
    for (const control of this.root.querySelectorAll("[data-do]")) control.onclick = actions[control.dataset.do];
    this.root.querySelector("[data-do=nextRejection]").disabled = !this.data.rejections.length;
    const keys = { ArrowLeft: "earlier", ArrowRight: "later", ArrowUp: "taller", ArrowDown: "flatter", "+": "zoomIn", "-": "zoomOut" };
    this.canvas.onkeydown = (event) => keys[event.key] && (event.preventDefault(), actions[keys[event.key]]());
    this.canvas.onwheel = (event) => event.ctrlKey && (event.preventDefault(), zoom(event.deltaY > 0 ? 1.25 : 0.8));
    this.canvas.onpointerdown = (event) => this.drag(event);
    this.input("filtered").onchange = () => this.draw();
    this.input("filtered").disabled = this.input("filtered").checked = !this.data.sections.length;
    this.input("marking").onchange = (event) => this.canvas.classList.toggle("marking", event.target.checked);
    const whole = this.root.querySelector(".whole");
    whole.onclick = (event) => this.show((event.offsetX / whole.clientWidth) * this.duration - this.width / 2);
    new ResizeObserver(() => this.draw()).observe(this.canvas);
  }

  timeAt(event) {
    const share = (event.offsetX - LABEL_WIDTH) / (this.canvas.clientWidth - LABEL_WIDTH);
    return this.start + this.width * Math.min(Math.max(share, 0), 1);
  }

  drag(down) {
    const from = this.timeAt(down);
    const marking = this.input("marking").checked;
    this.canvas.setPointerCapture(down.pointerId);
    this.canvas.onpointermove = (event) => {
      if (!marking) return this.show(this.start + from - this.timeAt(event));
      this.dragged = [from, this.timeAt(event)];
      this.draw();
    };
    this.canvas.onlostpointercapture = () => {
      if (this.dragged) this.edits.reject(this.dragged);
      else this.choose(from);
      this.canvas.onpointermove = this.dragged = null;
      this.draw();
    };
  }

  choose(time, rejection) {
    const holds = ({ start, end }) => start <= time + 1e-3 && time + 1e-3 < end;
    const isItsMarker = ({ keep }) => keep && Math.abs((keep[0] + keep[1]) / 2 - time) < 1e-3;
    this.chosen = rejection ?? this.data.rejections.find(isItsMarker) ?? this.data.rejections.find(holds);
    this.chosenTime = time;
  }

  // The checks judge the raw signal, so that is what a rejection is shown on.
  goTo(time, rejection) {
    this.choose(time, rejection);
    if (this.chosen && this.data.sections.length) this.input("filtered").checked = false;
    const width = Math.min(this.width, 10);
    this.show(time - width * 0.4, width);
  }

  shows([start, end]) {
    return start <= this.start + this.width && end >= this.start;
  }

  show(start, width = this.width) {
    this.width = Math.min(Math.max(width, 0.25), this.duration);
    this.start = Math.min(Math.max(start, 0), this.duration - this.width);
    this.draw();
  }

  // The chosen rejection can be kept whole or, if it is a run of seconds, one second at a time.
  keepButtons() {
    const { keep } = this.chosen ?? {};
    if (!this.edits.canKeep(keep) || !this.shows([this.chosen.start, this.chosen.end])) return [];
    const second = keep[0] + Math.floor(this.chosenTime - keep[0] + 1e-3);
    const offers = [[`Keep ${inWords([this.chosen.start, this.chosen.end])} after all`, keep]];
    if (keep[1] - keep[0] > 1.5) offers.push([`Keep only the second from ${+second.toFixed(2)} s`, [second, second + 1]]);
    return offers
      .filter(([, span]) => !this.edits.isKept(span))
      .map(([text, span]) => button(text, () => (this.edits.keep(span), this.draw())));
  }

  listEdits() {
    const { edits, root } = this;
    root.querySelector("fieldset").hidden = !edits.editing;
    if (!edits.editing) return;
    const channels = root.querySelector(".channels");
    for (const name of channels.querySelector("label") ? [] : this.data.channels) {
      if (edits.editing.settledChannels.includes(name)) continue;
      const box = Object.assign(document.createElement("input"), { type: "checkbox", value: name });
      box.onchange = () => (edits.setBad(name, box.checked), this.draw());
      channels.appendChild(document.createElement("label")).append(box, ` ${name}`);
    }
    for (const box of channels.querySelectorAll("input")) box.checked = edits.isBad(box.value);
    const undoing = (list, verb) =>
      edits.state[list].slice(0, MOST_LISTED_SPANS).map((span) => button(`Undo ${verb} ${inWords(span)}`, () => (edits.remove(list, span), this.draw())));
    root.querySelector(".keeping").replaceChildren(...this.keepButtons());
    root.querySelector(".spans").replaceChildren(...undoing("reject", "rejecting"), ...undoing("keepSpans", "keeping"));
    root.querySelector("[data-do=discard]").hidden = !edits.isChanged;
    root.querySelector(".advice").textContent =
      `Put ${edits.editing.name} beside the recording, or name it with --edits, and analyse it again. This page does not change.`;
  }

  // For each channel, the values to draw, and the times of the first and from one to the next.
  async traces() {
    const { rateHz, length } = this.data;
    if (!this.samples) {
      const kind = "The samples are not in this page. They are in signal.js, which must lie beside it";
      return { rows: this.data.channels.map(() => new Float64Array()), absent: [], first: 0, step: 1, kind };
    }
    if (this.width > MOST_DETAILED_S) return { ...this.samples.outline(), kind: "Band-passed outline; zoom in for the samples" };
    const filtered = this.input("filtered").checked;
    const margin = filtered ? 2 : 0;
    const first = Math.max(0, Math.floor((this.start - margin) * rateHz));
    const { rows, absent } = await this.samples.read(first, Math.min(length, Math.ceil((this.start + this.width + margin) * rateHz) + 1));
    const cuts = [0, ...this.data.breaks.map((time) => Math.round(time * rateHz) - first).filter((at) => at > 0), Infinity];
    for (const row of rows) {
      if (filtered) cuts.slice(1).forEach((stop, at) => bandPass(row.subarray(cuts[at], stop), this.data.sections));
      const middle = row.filter((value, at) => at % 7 === 0 && !Number.isNaN(value)).sort();
      const offset = middle[middle.length >> 1];
      row.forEach((value, at) => (row[at] = value - offset));
    }
    const kind = filtered ? `Band-passed at ${this.data.passBandHz.join(" to ")} Hz` : "Raw, less each channel's offset";
    return { rows, absent, first: first / rateHz, step: 1 / rateHz, kind };
  }

  async draw() {
    const drawing = ++this.drawings;
    this.listEdits();
    const traces = await this.traces();
    if (drawing !== this.drawings) return;
    const shrunk = new Painter(this).paint(traces);
    paintWhole(this.root.querySelector(".whole"), this);
    const { chosen } = this;
    const sentences = [`${inWords([this.start, this.start + this.width])}. ${traces.kind}; ${this.spacingUv} µV between rows.`];
    if (shrunk.length) sentences.push("A trace marked ÷ is drawn that many times smaller, to fit its row.");
    if (traces.absent.length) sentences.push("Pale blue stretches were left out of the viewer, to keep it small.");
    if (chosen && this.shows([chosen.start, chosen.end])) sentences.push(`Rejected from ${chosen.start} s: ${chosen.why}.`);
    this.root.querySelector("output").textContent = sentences.join(" ");
  }
}

const viewers = new Map([...document.querySelectorAll(".viewer")].map((root) => [root.id, new Viewer(root)]));

// A link to a place in the signal is #NAME@SECONDS.
function follow(hash) {
  const [name, time] = hash.slice(1).split("@");
  const viewer = viewers.get(name);
  viewer?.goTo(Number(time) || 0);
  viewer?.root.scrollIntoView();
}
addEventListener("click", (event) => event.target.hash && follow(event.target.hash));
follow(location.hash);
