const recordingPicker = document.getElementById("recording");
const jointPicker = document.getElementById("joint");

// Drawn in this order, so that the fit lies on top.
const STYLES = {
  target: { name: "target", line: { color: "#a9b1ba", width: 1 }, visible: "legendonly" },
  unfitted: { name: "unfitted", line: { color: "#e69f00", width: 1 } },
  model: { name: "model's own", line: { color: "#cc79a7", width: 1 }, visible: "legendonly" },
  measured: { name: "measured", line: { color: "#1c2530", width: 2 } },
  fitted: { name: "fitted", line: { color: "#2b9be0", width: 1.3 } },
};

// Smoothed over about 20 ms, since a plain difference of encoder readings is mostly noise.
function slope(time, values) {
  const last = time.length - 1;
  const reach = Math.max(1, Math.round((0.01 * last) / time[last]));
  return values.map((_, index) => {
    const [before, after] = [Math.max(index - reach, 0), Math.min(index + reach, last)];
    return (values[after] - values[before]) / (time[after] - time[before]);
  });
}

function lines(names, make) {
  return Object.keys(STYLES)
    .filter((name) => names.includes(name))
    .map((name) => ({ type: "scatter", mode: "lines", legendgroup: name, ...structuredClone(STYLES[name]), ...make(name) }));
}

function drawJoint() {
  const recording = plots.recordings[recordingPicker.selectedIndex];
  const joint = recording.joints[jointPicker.selectedIndex];
  const time = unpack(recording.time);
  const curves = Object.fromEntries(Object.entries(joint.curves).map(([name, text]) => [name, unpack(text)]));
  const replays = Object.keys(joint.spectra);
  const error = (name) => curves[name].map((value, index) => 1000 * (value - curves.measured[index]));

  draw("traces", [
    ...lines(Object.keys(curves), (name) => ({ x: time, y: curves[name] })),
    ...lines(replays, (name) => ({ x: time, y: error(name), yaxis: "y2", showlegend: false })),
  ], {
    xaxis: axis("time, s", { anchor: "y2" }),
    yaxis: axis("position, rad", { domain: [0.42, 1] }),
    yaxis2: axis("error, mrad", { domain: [0, 0.34] }),
    shapes: [...shading(recording.heldOutSpans, "held out", "#eef8f1"), ...shading(joint.unusedSpans, "not fitted", "rgba(0, 0, 0, 0.067)")],
  });
  draw("phase", lines(["measured", ...replays], (name) => ({ x: curves[name], y: slope(time, curves[name]) })), {
    xaxis: axis("position, rad"),
    yaxis: axis("velocity, rad/s"),
  });
  draw("spectrum", lines(replays, (name) => ({ x: recording.frequency, y: unpack(joint.spectra[name]).map((rms) => 1000 * rms) })), {
    xaxis: axis(`frequency, Hz (${recording.spectrumOf} data)`, { type: "log", dtick: 1 }),
    yaxis: axis("RMS error in each band, mrad", { type: "log", dtick: 1 }),
  });
}

function drawBase() {
  const recording = plots.recordings[recordingPicker.selectedIndex];
  const plot = document.getElementById("base");
  if (!plot) return;
  plot.hidden = !recording.base;
  const time = unpack(recording.time);
  const traces = (recording.base ?? []).map((values, index) => ({
    x: time, y: unpack(values), name: "xyz"[index % 3], legendgroup: "xyz"[index % 3], showlegend: index < 3,
    yaxis: index < 3 ? "y" : "y2", line: { color: ["#e69f00", "#2b9be0", "#1c2530"][index % 3], width: 1 },
  }));
  draw("base", traces, {
    xaxis: axis("time, s", { anchor: "y2" }),
    yaxis: axis("gyro, rad/s", { domain: [0.54, 1] }),
    yaxis2: axis("accelerometer, m/s²", { domain: [0, 0.46] }),
  });
}

function showRecording() {
  drawBase();
  const names = plots.recordings[recordingPicker.selectedIndex].joints.map((joint) => joint.name);
  const shown = jointPicker.value || plots.worstJoint;
  jointPicker.replaceChildren(...names.map((name) => new Option(name, name)));
  jointPicker.selectedIndex = Math.max(names.indexOf(shown), 0);
  drawJoint();
}

recordingPicker.replaceChildren(...plots.recordings.map((recording) => new Option(recording.name)));
recordingPicker.selectedIndex = Math.max(plots.recordings.findIndex((recording) => recording.heldOut), 0);
recordingPicker.addEventListener("change", showRecording);
jointPicker.addEventListener("change", drawJoint);
showRecording();

draw("convergence", [{
  x: plots.convergence.map(([replays]) => replays),
  y: plots.convergence.map(([, rms]) => 1000 * rms),
  mode: "lines+markers",
  line: { ...STYLES.fitted.line, shape: "hv" },
}], { xaxis: axis("replays", { rangemode: "tozero" }), yaxis: axis("RMS error on the fitted data, mrad", { type: "log" }) });
