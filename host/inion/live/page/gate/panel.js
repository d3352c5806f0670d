// The gate on the operator's page: its state, its buttons and its decisions.

import { element, showRefusal } from "../dom.js";
import { call } from "../server.js";

function button(label, path, body = {}) {
  const onclick = (event) => {
    event.target.blur(); // Or the space bar would press it again.
    showRefusal(null);
    call(`gate/${path}`, body).catch((error) => showRefusal(error.message));
  };
  return element("button", { type: "button", onclick }, label);
}

function row({ time, proposed, outcome, is_routed }) {
  const cells = [new Date(time).toLocaleTimeString([], { hour12: false }), proposed, outcome];
  return element("tr", { className: is_routed ? "routed" : "" }, ...cells.map((text) => element("td", {}, text)));
}

export default async function (page) {
  document.head.append(element("link", { rel: "stylesheet", href: "gate/gate.css" }));
  const first = await call("gate");
  const state = element("p", { id: "gate-state", role: "status" }), budget = element("span", { id: "gate-budget" });
  const notes = element("ul", { id: "gate-notes" }), rows = element("tbody");
  const calibrations = [
    button("Calibrate flashing codes", "calibrate", { kind: "code" }),
    button("Calibrate closed eyes", "calibrate", { kind: "eyes" }),
  ];
  const requests = first.tools.map((action) => button(`Propose ${action}`, "request", { action }));
  const choose = button("Let the wearer choose", "choose"), decline = button("Decline", "decline");
  const headings = ["Time", "Proposed", "Decision and outcome"].map((text) => element("th", { scope: "col" }, text));
  page.addPanel("Route gate").append(
    state,
    element("div", { className: "gate-buttons" }, ...calibrations, ...requests, choose, decline),
    element("div", { className: "gate-buttons" }, budget, button("Renew", "renew")),
    notes,
    element("table", { id: "gate-decisions" }, element("thead", {}, element("tr", {}, ...headings)), rows),
  );

  function show(panel) {
    state.textContent = panel.state;
    state.className = panel.is_ready ? "" : "bad";
    budget.textContent = `${panel.unanswered_left} of ${panel.budget} unanswered challenges are left.`;
    for (const calibration of calibrations) calibration.disabled = panel.is_calibrating;
    for (const request of requests) request.disabled = !panel.is_ready;
    choose.disabled = !(panel.is_ready && panel.can_choose);
    decline.disabled = !(panel.is_asking || panel.is_calibrating);
    decline.textContent = panel.is_calibrating ? "Stop calibrating" : "Decline";
    notes.replaceChildren(...panel.notes.map((note) => element("li", {}, note)));
    rows.replaceChildren(...panel.rows.map(row));
  }

  show(first);
  page.on("gate", show);
  // This comes with each new connection, before which an event may have been missed.
  page.on("health", () => call("gate").then(show, () => {}));
}
