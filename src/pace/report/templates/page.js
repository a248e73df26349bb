"use strict";
const plots = JSON.parse(document.getElementById("plots").textContent);

function unpack(text) {
  return new Float32Array(Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0)).buffer);
}

function axis(text, more = {}) {
  return { title: { text }, gridcolor: "#edf0f3", zeroline: false, automargin: true, ...more };
}

function draw(id, traces, layout) {
  const common = { margin: { t: 30, r: 10, b: 45, l: 60 }, legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" } };
  const buttons = [["zoom2d", "pan2d", "resetScale2d", "toImage"]];
  Plotly.react(id, traces, { ...common, ...layout }, { responsive: true, displaylogo: false, modeBarButtons: buttons });
}

function shading(spans, text, fillcolor) {
  return spans.map(([x0, x1]) => ({
    type: "rect", yref: "paper", x0, x1, y0: 0, y1: 1, fillcolor, layer: "below", line: { width: 0 },
    label: { text: spans.length < 5 ? text : "", textposition: "middle left" },
  }));
}

// Plotly reads tags in its labels.
function literal(text) {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

// Fills a list of joints, and draws the one that is picked, now and at each change.
function offerJoints(picker, names, draw, first = names[0]) {
  picker.replaceChildren(...names.map((name) => new Option(name, name)));
  picker.value = first;
  picker.addEventListener("change", draw);
  draw();
}
