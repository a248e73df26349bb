// The 3D view. `onFrame` is told the time that it shows.
function showRobot(view, onFrame = () => {}) {
  const [box, slider, pause] = ["robot", "frame", "pause"].map((id) => document.getElementById(id));
  const [time, vertices, owners, shades] = [view.time, view.vertices, view.owners, view.shades].map(unpack);
  const faces = new Uint32Array(unpack(view.faces).buffer);
  const poses = view.figures.map((figure) => unpack(figure.poses));
  const follow = view.follow && unpack(view.follow);
  const heights = view.ground?.heights && unpack(view.ground.heights);
  const GHOSTS = ["#2b9be0", "#e69f00"];
  const palette = [...view.palette.slice(0, 60).map((colour) => `rgb(${colour})`), "#e0301e"];

  const { rise, tread, steps } = view.ground ?? {};

  function heightAt(x, y) {
    if (steps) return rise * Math.min(Math.max(x / tread + 0.5, 0), steps); // a slope, so that the camera glides
    if (!heights) return view.ground?.level ?? 0;
    const { cell, first, size } = view.ground;
    const [i, j] = [x, y].map((each, at) => Math.min(Math.max(Math.round(each / cell) - first[at], 0), size[at] - 1));
    return heights[j * size[0] + i];
  }

  // The camera stays put, and the world moves under it.
  function origin(frame) {
    return follow ? [follow[3 * frame], follow[3 * frame + 1], heightAt(follow[3 * frame], follow[3 * frame + 1])] : [0, 0, 0];
  }

  function placed(figure, frame) {
    const [xs, ys, zs] = [0, 1, 2].map(() => new Float32Array(owners.length));
    const [pose, from] = [poses[figure], origin(frame)];
    for (let at = 0; at < owners.length; at++) {
      const row = 7 * (frame * view.bodies.length + owners[at]);
      const [w, x, y, z] = [pose[row + 3], pose[row + 4], pose[row + 5], pose[row + 6]];
      const [a, b, c] = [vertices[3 * at], vertices[3 * at + 1], vertices[3 * at + 2]];
      const [d, e, f] = [2 * (y * c - z * b), 2 * (z * a - x * c), 2 * (x * b - y * a)];
      xs[at] = pose[row] - from[0] + a + w * d + y * f - z * e;
      ys[at] = pose[row + 1] - from[1] + b + w * e + z * d - x * f;
      zs[at] = pose[row + 2] - from[2] + c + w * f + x * e - y * d;
    }
    return [xs, ys, zs];
  }

  const [low, high] = [[Infinity, Infinity, Infinity], [-Infinity, -Infinity, -Infinity]];
  for (let frame = 0; frame < time.length; frame += Math.ceil(time.length / 40)) {
    placed(0, frame).forEach((values, at) => values.forEach((value) => {
      [low[at], high[at]] = [Math.min(low[at], value), Math.max(high[at], value)];
    }));
  }
  const size = Math.max(...high.map((each, at) => each - low[at]), 0.05);
  const middle = low.map((each, at) => (each + high[at]) / 2);

  function groundLines(frame) {
    const [from, lines] = [origin(frame), [[], [], []]];
    const cell = view.ground?.cell ?? size / 6;
    const reach = Math.min(Math.floor((0.9 * size) / cell), 24);
    const [i0, j0] = [0, 1].map((at) => Math.round((from[at] + middle[at]) / cell));
    for (let line = -reach; view.ground && line <= reach; line++) {
      for (const crosswise of [false, true]) {
        for (let along = -reach; along <= reach; along += heights ? 1 : 2 * reach) {
          const [x, y] = crosswise ? [(i0 + along) * cell, (j0 + line) * cell] : [(i0 + line) * cell, (j0 + along) * cell];
          [x, y, heightAt(x, y)].forEach((value, at) => lines[at].push(value - from[at]));
        }
        lines.forEach((values) => values.push(null));
      }
    }
    return lines;
  }

  // Each riser and each tread is a face of its own, from the robot's right to its left.
  function flight(frame) {
    const from = origin(frame);
    const profile = [[-100, 0]];
    for (let step = 0; step < steps; step++) profile.push([step * tread, step * rise], [step * tread, (step + 1) * rise]);
    profile.push([100, steps * rise]);
    const within = (value, at) => Math.min(Math.max(value - from[at], middle[at] - 1.09 * size), middle[at] + 1.09 * size);
    const x = profile.flatMap(([along]) => Array(2).fill(within(along, 0)));
    const y = profile.flatMap(() => [-0.45 * size, 0.45 * size]);
    const z = profile.flatMap(([, height]) => Array(2).fill(within(height, 2)));
    const [i, j, k] = [0, 1, 2].map((first) => x.slice(2).map((_, at) => first + at));
    const facecolor = i.map((at) => (at % 4 < 2 ? "#d5dbe2" : "#b4bec9"));
    return { type: "mesh3d", x, y, z, i, j, k, facecolor, hoverinfo: "skip", lighting: { ambient: 1, diffuse: 0, specular: 0 } };
  }

  const corner = (at) => Uint32Array.from({ length: faces.length / 3 }, (_, face) => faces[3 * face + at]);
  const mesh = {
    type: "mesh3d", i: corner(0), j: corner(1), k: corner(2), flatshading: true, hoverinfo: "skip", showscale: false,
    lighting: { ambient: 0.55, diffuse: 0.6, specular: 0.08, facenormalsepsilon: 0, vertexnormalsepsilon: 0 },
    lightposition: { x: 2e4, y: 4e4, z: 8e4 },
  };
  const colorscale = palette.flatMap((colour, at) => [[at / palette.length, colour], [(at + 1) / palette.length, colour]]);
  const shown = view.figures.map((figure) => figure.shown);

  function traces(frame) {
    const marked = new Set(view.marked[frame]);
    const intensity = shades.map((shade, at) => 0.5 + (marked.has(owners[at]) ? palette.length - 1 : Math.min(shade, palette.length - 2)));
    const solid = { intensity, colorscale, cmin: 0, cmax: palette.length };
    const [x, y, z] = groundLines(frame);
    return [
      ...view.figures.flatMap((figure, at) => {
        if (!shown[at]) return [];
        const [x, y, z] = placed(at, frame);
        return { ...mesh, name: figure.label, x, y, z, ...(at ? { color: GHOSTS[at - 1], opacity: 0.45 } : solid) };
      }),
      steps ? flight(frame) : { type: "scatter3d", mode: "lines", x, y, z, hoverinfo: "skip", line: { color: "#c4cbd3", width: 1.5 } },
    ];
  }

  const range = (at) => ({ visible: false, range: [middle[at] - 1.1 * size, middle[at] + 1.1 * size] });
  const back = Math.max(1, (1.15 * box.clientHeight) / box.clientWidth);
  const eye = { x: (steps ? -0.22 : 0.38) * back, y: -0.6 * back, z: 0.18 * back };
  const scene = { xaxis: range(0), yaxis: range(1), zaxis: range(2), aspectmode: "cube", dragmode: "turntable", hovermode: false, camera: { eye } };
  const layout = { scene, margin: { t: 0, r: 0, b: 0, l: 0 }, showlegend: false, uirevision: 1, paper_bgcolor: "#f5f7f9" };
  const config = { responsive: true, displaylogo: false, scrollZoom: false, modeBarButtons: [["zoom3d", "pan3d", "tableRotation", "resetCameraLastSave3d", "toImage"]] };

  let playing = view.start === null && !matchMedia("(prefers-reduced-motion: reduce)").matches;
  let [clock, before, drawn, dragging] = [0, null, null, false];
  async function advance(now) {
    if (playing && !dragging) {
      clock = (clock + Math.min((now - (before ?? now)) / 1000, 0.25) * document.getElementById("speed").value) % (time.at(-1) - time[0] || 1);
      slider.value = time.findLastIndex((each) => each - time[0] <= clock);
    }
    before = now;
    pause.textContent = playing ? "Pause" : "Play";
    const frame = Number(slider.value);
    if (frame !== drawn && !dragging) {
      drawn = frame;
      await Plotly.react(box, traces(frame), layout, config);
      const names = (view.marked[frame] ?? []).map((at) => view.bodies[at]).filter(Boolean);
      document.getElementById("moment").textContent = view.captions[frame] ?? `${time[frame].toFixed(2)} s`;
      Object.assign(box.dataset, { frame, marked: JSON.stringify(names) });
      onFrame(time[frame]);
    }
    requestAnimationFrame(advance);
  }

  Object.assign(slider, { max: time.length - 1, value: view.start ?? 0 });
  slider.addEventListener("input", () => (playing = false));
  pause.addEventListener("click", () => ([playing, clock] = [!playing, time[slider.value] - time[0]]));
  // A redraw would put the camera back where the drag began.
  box.addEventListener("pointerdown", () => (dragging = true), true);
  for (const end of ["pointerup", "pointercancel"]) addEventListener(end, () => setTimeout(() => (dragging = false), 50), true);
  view.figures.forEach((figure, at) => {
    if (view.figures.length === 1) return;
    const label = document.getElementById("figures").appendChild(document.createElement("label"));
    const tick = Object.assign(document.createElement("input"), { type: "checkbox", checked: figure.shown });
    tick.style.accentColor = at ? GHOSTS[at - 1] : "#5b6673";
    tick.addEventListener("change", () => ([shown[at], drawn] = [tick.checked, null]));
    label.append(tick, ` ${figure.label}`);
  });
  requestAnimationFrame(advance);
}
