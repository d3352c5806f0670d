// The samples that the viewer was given, in compressed chunks. report/viewer.py describes the encoding.
const MISSING = -(2 ** 30);

const fromBase64 = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));

class Samples {
  constructor({ channels, rateHz }, samples) {
    this.data = { channels, rateHz, ...samples };
    this.decoded = new Map();
  }

  // The lowest and highest value in each column of the whole recording, by turns.
  outline() {
    const { channels, rateHz, overview, overviewSamples, overviewStepUv } = this.data;
    const levels = new Int8Array(fromBase64(overview).buffer);
    const count = levels.length / channels.length;
    const toUv = (level) => (level === -128 ? NaN : level * overviewStepUv);
    const rows = channels.map((_, at) => Float64Array.from(levels.subarray(at * count, (at + 1) * count), toUv));
    return { rows, absent: [], first: 0, step: overviewSamples / rateHz / 2 };
  }

  // One array of microvolts for each channel, or null for a chunk that the page does not hold.
  chunk(index) {
    if (!this.decoded.has(index)) this.decoded.set(index, this.decode(this.data.chunks[index]));
    return this.decoded.get(index);
  }

  async decode(text) {
    if (!text) return null;
    const stream = new Blob([fromBase64(text)]).stream().pipeThrough(new DecompressionStream("deflate"));
    const planes = new Uint8Array(await new Response(stream).arrayBuffer());
    const count = planes.length / 4;
    const length = count / this.data.channels.length;
    return this.data.channels.map((_, channel) => {
      const values = new Float64Array(length);
      let level = 0;
      for (let sample = 0; sample < length; sample++) {
        const at = channel * length + sample;
        const code = planes[at] | (planes[at + count] << 8) | (planes[at + 2 * count] << 16) | (planes[at + 3 * count] << 24);
        level = (level + ((code >>> 1) ^ -(code & 1))) | 0;
        values[sample] = level === MISSING ? NaN : level * this.data.stepUv;
      }
      return values;
    });
  }

  // The samples from `first` up to `last` of each channel, with NaN where there are none, and the spans left out.
  async read(first, last) {
    const size = this.data.chunkSamples;
    const rows = this.data.channels.map(() => new Float64Array(last - first).fill(NaN));
    const absent = [];
    const indices = [];
    for (let index = Math.floor(first / size); index * size < last; index++) indices.push(index);
    const chunks = await Promise.all(indices.map((index) => this.chunk(index)));
    chunks.forEach((chunk, at) => {
      const start = indices[at] * size;
      if (!chunk) return absent.push([start, start + size]);
      const from = Math.max(first - start, 0);
      chunk.forEach((values, channel) => rows[channel].set(values.subarray(from, last - start), start + from - first));
    });
    return { rows, absent };
  }
}

// Filters each unbroken run in place, forward and backward, with the second-order sections that the analysis used.
function bandPass(values, sections) {
  for (let start = 0; start < values.length; start++) {
    let stop = start;
    while (stop < values.length && !Number.isNaN(values[stop])) stop++;
    const run = values.subarray(start, stop);
    for (let pass = 0; pass < 2 && run.length; pass++) {
      // Starting from the first value spares the filter a jump of the whole offset.
      const offset = run[0];
      run.forEach((value, at) => (run[at] = value - offset));
      for (const [b0, b1, b2, , a1, a2] of sections) {
        let [first, second] = [0, 0];
        for (let at = 0; at < run.length; at++) {
          const input = run[at];
          run[at] = b0 * input + first;
          first = b1 * input - a1 * run[at] + second;
          second = b2 * input - a2 * run[at];
        }
      }
      run.reverse();
    }
    start = stop;
  }
}
