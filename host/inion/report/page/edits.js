// The recording's own file of edits, with the reader's changes. The flags of the run that made this page are not in it.
// Spans are in seconds from the start of the file, which a crop may have cut off.
const overlaps = (one, other) => one[0] < other[1] && other[0] < one[1];

// What is left of the spans outside a hole.
const spansLess = (spans, hole) =>
  spans.flatMap((span) => (overlaps(span, hole) ? [[span[0], hole[0]], [hole[1], span[1]]].filter(([start, end]) => start < end) : [span]));

class Edits {
  constructor(data) {
    this.editing = data.editing;
    this.badInResult = data.bad;
    this.storageKey = `inion edits ${data.samplesId} ${JSON.stringify(data.editing)}`;
    this.reset();
    try {
      Object.assign(this.state, JSON.parse(localStorage.getItem(this.storageKey)));
    } catch {
      this.cannotStore = true;
    }
    addEventListener("beforeunload", (event) => this.cannotStore && this.isUnsaved && event.preventDefault());
  }

  reset() {
    const { bad = [], keep = [], reject = [] } = this.editing?.saved ?? {};
    const isName = (each) => typeof each === "string";
    this.state = { bad, keep: keep.filter(isName), reject, keepSpans: keep.filter((each) => !isName(each)) };
    this.original = JSON.stringify(this.state);
  }

  get isChanged() {
    return JSON.stringify(this.state) !== this.original;
  }

  // Every change is stored at once, so that a reload loses none.
  change(changes) {
    Object.assign(this.state, changes);
    this.isUnsaved = this.isChanged;
    try {
      localStorage.setItem(this.storageKey, JSON.stringify(this.state));
    } catch {
      this.cannotStore = true;
    }
  }

  discard() {
    this.reset();
    this.change({});
  }

  isBad(name) {
    const named = (names) => names.some((each) => each.toLowerCase() === name.toLowerCase());
    if (this.editing?.settledChannels.includes(name)) return this.badInResult.includes(name);
    return named(this.state.bad) || (this.badInResult.includes(name) && !named(this.state.keep));
  }

  setBad(name, isBad) {
    const others = (names) => names.filter((each) => each.toLowerCase() !== name.toLowerCase());
    const [bad, keep] = [others(this.state.bad), others(this.state.keep)];
    if (isBad) bad.push(name);
    else if (this.badInResult.includes(name)) keep.push(name);
    this.change({ bad, keep });
  }

  inFile(span) {
    return span.map((time) => Math.max(Math.round((time + this.editing.offset) * 100) / 100, 0)).sort((a, b) => a - b);
  }

  inView(spans) {
    return spans.map((span) => span.map((time) => time - (this.editing?.offset ?? 0)));
  }

  reject(span) {
    const added = this.editing.keptByFlag.reduce(spansLess, [this.inFile(span)]).filter(([start, end]) => start < end);
    const reject = [...this.state.reject, ...added].sort((a, b) => a[0] - b[0]);
    this.change({ reject, keepSpans: added.reduce(spansLess, this.state.keepSpans) });
  }

  // A flag overrules the file, so a span that --reject names cannot be kept from here.
  canKeep(span) {
    return Boolean(this.editing && span) && !this.editing.rejectedByFlag.some((each) => overlaps(each, this.inFile(span)));
  }

  isKept(span) {
    const [start, end] = this.inFile(span);
    return this.state.keepSpans.some((each) => each[0] <= start && end <= each[1]);
  }

  keep(span) {
    const kept = this.inFile(span);
    const keepSpans = [...this.state.keepSpans, kept].sort((a, b) => a[0] - b[0]);
    this.change({ keepSpans, reject: spansLess(this.state.reject, kept) });
  }

  remove(list, span) {
    this.change({ [list]: this.state[list].filter((each) => each !== span) });
  }

  toToml() {
    const { bad, keep, reject, keepSpans } = this.state;
    const values = { ...this.editing.saved, bad, keep: [...keep, ...keepSpans], reject };
    // A JSON list of numbers and strings is a TOML list too.
    const lines = Object.entries(values)
      .filter(([, value]) => value.length)
      .map(([name, value]) => `${name} = ${JSON.stringify(value)}`);
    return [`version = ${this.editing.version}`, ...lines, ""].join("\n");
  }

  save() {
    const link = document.createElement("a");
    link.href = URL.createObjectURL(new Blob([this.toToml()], { type: "application/toml" }));
    link.download = this.editing.name;
    link.click();
    this.isUnsaved = false;
  }
}
