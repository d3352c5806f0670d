// The head, with each electrode's state and what to do about it.

import { $, element, enable, list, onPress, show, write } from "./dom.js";
import { call } from "./server.js";

// Advice stays this long after its fault has gone, so that it can be read.
const ADVICE_MS = 10000;
const SIGNS = { pass: "✓", flagged: "✕" };
const SENSOR_SIZE = 0.27;
// Electrodes that lie so close that they would be drawn smaller than this are listed instead, where they can be read.
const LEAST_SCALE = 0.8;

function svg(name, attributes, text = "") {
  const made = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
  made.textContent = text;
  return made;
}

function closestDistance(places) {
  const distances = places.flatMap(([x, y], at) => places.slice(0, at).map(([u, v]) => Math.hypot(x - u, y - v)));
  return Math.min(...distances.filter((distance) => distance > 0));
}

export class Electrodes {
  #sensors = new Map();
  // For each fault: its remedy, and when each channel last had it.
  #faults = new Map();
  #measuring = false;

  constructor({ channels, positions }) {
    const room = closestDistance(Object.values(positions)) / SENSOR_SIZE;
    if (room < LEAST_SCALE) positions = {};
    const places = Object.values(positions), whole = places.some(([, y]) => y > -0.12);
    const scale = Math.min(whole ? 1.4 : 1, room);
    $("head").setAttribute("viewBox", whole ? "-1.12 -1.06 2.24 2.12" : "-1.15 -0.02 2.3 1.12");
    $("head").classList.toggle("whole", whole);
    $("head").toggleAttribute("hidden", !places.length);
    $("unplaced").hidden = places.length === channels.length;
    for (const name of channels) {
      const sensor = Object.hasOwn(positions, name) ? this.#draw(name, positions[name], scale) : element("li", {}, `${name} `, element("span"));
      $(sensor.tagName === "LI" ? "unplaced" : "head").append(sensor);
      this.#sensors.set(name, sensor);
    }
    onPress("impedance", () => call("impedance", { on: !this.#measuring }));
  }

  #draw(name, [x, y], scale) {
    const sensor = svg("g", { transform: `translate(${x} ${-y}) scale(${scale})` }), half = SENSOR_SIZE / 2;
    sensor.append(svg("rect", { x: -half, y: -half, width: SENSOR_SIZE, height: SENSOR_SIZE }), svg("text", { class: "name", y: 0.01 }, name), svg("text", { y: 0.1 }));
    return sensor;
  }

  show({ channels = [], link_fault, impedance }) {
    const byName = new Map(channels.map((channel) => [channel.name, channel]));
    const kohm = impedance?.kohm?.map((value) => value?.toFixed(0) ?? "open");
    this.#measuring = !!impedance?.measuring;
    [...this.#sensors].forEach(([name, sensor], at) => {
      const status = byName.get(name)?.status;
      sensor.setAttribute("class", status ?? "");
      sensor.lastChild.textContent = (this.#measuring ? kohm?.[at] : SIGNS[status]) ?? "?";
    });
    $("impedance").hidden = !impedance;
    $("impedance").classList.toggle("on", this.#measuring);
    enable("impedance", true);
    write("impedance", this.#measuring ? "Stop checking" : "Check impedance");
    const values = kohm && [...this.#sensors.keys()].map((name, at) => `${name} ${kohm[at]}`).join(" · ");
    show("kohm", values && `${this.#measuring ? "Impedance" : "Last impedance"} in kΩ: ${values}`);
    list("advice", this.#advice(channels, link_fault));
  }

  #advice(channels, linkFault) {
    const now = performance.now(), advice = [], past = [];
    const found = channels.filter((channel) => channel.fault);
    if (linkFault) found.push({ name: "The link", fault: "lost samples", remedy: linkFault });
    for (const { name, fault, remedy } of found) {
      if (!this.#faults.has(fault)) this.#faults.set(fault, { remedy, seen: new Map() });
      this.#faults.get(fault).seen.set(name, now);
    }
    if (!found.length) advice.push([channels.length ? "✓ All electrodes pass." : this.#measuring ? "" : "? Not measured.", ""]);
    for (const [fault, { remedy, seen }] of this.#faults) {
      for (const [name, time] of seen) if (now - time > ADVICE_MS) seen.delete(name);
      const present = [...seen.keys()].filter((name) => seen.get(name) === now);
      if (present.length) advice.push([`✕ ${present.join(", ")}: ${fault}`, ` – ${remedy}.`]);
      else if (seen.size) past.push(["", `A moment ago · ${[...seen.keys()].join(", ")}: ${fault} – ${remedy}.`]);
      else this.#faults.delete(fault);
    }
    return [...advice, ...past];
  }
}
